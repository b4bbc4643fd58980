"""The command that opens the regions editor."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightgate_station.commands.options import BitDepth, Manifest, Pattern, Port

app = typer.Typer()


@app.command()
def regions(
    photos: Annotated[Path, Argument(metavar="PHOTOS", help="A training folder, any folder of photos, or one photo.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, regions.json beside the photos.")] = None,
    pattern: Pattern = None,
    manifest: Manifest = None,
    bit_depth: BitDepth = None,
    port: Port = 0,
    browser: Annotated[bool, Option(help="Open the page, when run on a terminal.")] = True,
) -> None:
    """Draw the areas to inspect and to ignore, and choose the photo that frames are aligned to."""
    from sightgate_station.editor.server import run_editor

    run_editor(photos, out, pattern=pattern, manifest=manifest, bit_depth=bit_depth, port=port, browser=browser)
