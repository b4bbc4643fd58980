"""A model folder appears whole or not at all."""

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
def scratch_beside(out: Path) -> Iterator[Path]:
    """On the model's own disk: the system's temporary folder may be memory, and a rename cannot cross disks."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".sightgate-", dir=out.parent) as folder:
        yield Path(folder)


def put_in_place(package: Package, scratch: Path, out: Path, replace: bool) -> None:
    staged = scratch / "model"
    staged.mkdir()
    package.write(lambda name, content: (staged / name).write_bytes(content))
    check_destination(out, replace)
    if out.exists():
        out.rename(scratch / "replaced")
    staged.rename(out)
