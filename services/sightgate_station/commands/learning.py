"""The command that compares ways of choosing what to label."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sightgate.errors import SightgateError
from sightgate_station.commands.options import Backbones, BitDepth, Data, Good, Manifest, NoGood, Pattern, good_classes

app = typer.Typer()


@app.command()
def curves(
    data: Data,
    out: Annotated[Path, Option(metavar="FILE", help="The .html or .png file to write.")],
    choices: Annotated[
        list[str] | None,
        Option("--choice", help="uncertainty, committee, diversity or mix. All of them by default. Repeat it."),
    ] = None,
    seeds: Annotated[int, Option(min=1, help="How often to replay each choice.")] = 5,
    good: Good = None,
    no_good: NoGood = False,
    pattern: Pattern = None,
    manifest: Manifest = None,
    backbones: Backbones = None,
    model: Annotated[Path | None, Option(metavar="FOLDER", help="Use this model's backbones.")] = None,
    bit_depth: BitDepth = None,
) -> None:
    """Label a labelled folder again in each choice's order, and plot how fast it learns against random choice."""
    from sightgate.imaging.decode import check_bit_depth
    from sightgate.learning.active import Choice
    from sightgate.learning.curves import CLOSE, describe_rows, read_rows, replay
    from sightgate.learning.plot import write_curves
    from sightgate.runtime.backbone import Backbone
    from sightgate_station import terminal

    if out.suffix.lower() not in (".html", ".png"):
        raise SightgateError(f"{out} must end in .html or .png.")
    if unknown := [name for name in choices or () if name not in list(Choice)]:
        raise SightgateError(f"There is no choice {unknown[0]!r}. The choices are: {', '.join(Choice)}.")
    if model and backbones:
        raise SightgateError("Give --model or --backbone, not both.")
    check_bit_depth(bit_depth)
    progress = terminal.TerminalProgress()
    rows = read_rows(data, good=good_classes(good, no_good), pattern=pattern, manifest=manifest, progress=progress)
    networks = [Backbone(graph) for graph in _graphs(model, backbones)]
    pool, test = (describe_rows(own, networks, bit_depth or 16, progress) for own in rows)
    compared = [choice for choice in Choice if not choices or choice in (*choices, Choice.RANDOM)]
    found = replay(pool, test, compared, range(seeds), progress)
    write_curves(found, data.resolve().name, out)
    terminal.out.print(
        f"{found.measure} {found.with_all:.3f} with all {found.counts[-1]} labels. Within {CLOSE} after:"
    )
    for choice in compared:
        needed = found.needed(choice)
        terminal.out.print(f"  {choice:<12}{needed.mean():6.0f} labels ({needed.min()} to {needed.max()})")
    terminal.say(f"Wrote {out}")


def _graphs(model: Path | None, backbones: list[str] | None) -> list[bytes]:
    if model:
        from sightgate.runtime.package import Package

        return [content for name, content in Package.read_folder(model).files.items() if name.endswith(".onnx")]
    from sightgate.training.export import export_backbone
    from sightgate.training.sources import resolve_backbones

    return [export_backbone(source).graph for source in resolve_backbones(backbones or ())]
