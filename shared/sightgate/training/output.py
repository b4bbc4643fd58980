"""Writing a model's folder without harm to what is there."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sightgate.errors import SightgateError
from sightgate.imaging.files import is_litter
from sightgate.runtime.package import CARD, CHECKSUMS, Package


def check_destination(out: Path, replace: bool) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise SightgateError(f"{out} is a file. Give --out a new folder.")
    present = {path.name for path in out.iterdir() if not is_litter(path.name)}
    own = {CHECKSUMS, *(out / CHECKSUMS).read_text().split()} if {CARD, CHECKSUMS} <= present else set()
    if present - own:
        raise SightgateError(f"{out} holds files that are no part of a model. Give --out a new or empty folder.")
    if present and not replace:
        raise SightgateError(f"{out} already holds a model. Give --out a new folder, or add --replace.")


@contextlib.contextmanager
def scratch_in(out: Path) -> Iterator[Path]:
    """On the model's own disk, because the system's temporary folder may be memory. A failure leaves no trace."""
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".sightgate-", dir=out) as folder:
            yield Path(folder)
    finally:
        if is_new and not any(out.iterdir()):
            out.rmdir()


def put_in_place(package: Package, scratch: Path, out: Path, replace: bool) -> None:
    """File by file, because `out` may be a mount point. An older model is touched only once the new one is written."""
    package.write(lambda name, content: (scratch / name).write_bytes(content))
    check_destination(out, replace)
    for path in list(out.iterdir()):
        if not is_litter(path.name):
            path.unlink()
    package.write(lambda name, _: (scratch / name).rename(out / name))
