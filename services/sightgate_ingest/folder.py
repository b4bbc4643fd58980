"""A watched folder. It is polled, which works on network shares too, and its files are never changed."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sightgate.adapters.catalogue import Release
from sightgate.adapters.retry import until_it_works
from sightgate.data.pattern import NamePattern
from sightgate.errors import UnreadableImageError
from sightgate.imaging.decode import read_file
from sightgate.imaging.files import printable, walk_files
from sightgate.rules.judge import unreadable
from sightgate_ingest.intake import Arrival, Intake, OverloadedError, digest_of

POLL_SECONDS = 0.1
# A file is taken once it has not changed for this long.
SETTLE_SECONDS = 0.5
# What programs call a file until it is whole.
_UNFINISHED = {".tmp", ".part", ".partial", ".filepart", ".crdownload"}


class _Version(NamedTuple):
    size: int
    modified: int
    # Copying and renaming keep `modified`, but not this.
    arrived: float


class FolderSource:
    def __init__(self, intake: Intake, line: str, folder: Path, clock: Callable[[], float] = time.time) -> None:
        self._pattern = pattern_of(intake.lines[line])
        self._intake, self._line, self._folder, self._clock = intake, line, folder, clock
        self.name = f"watching the folder of {line}"
        self._taken: dict[Path, _Version] = {}
        self._settling: dict[Path, tuple[_Version, float]] = {}
        self._last_progress = time.monotonic()

    async def watch(self) -> None:
        while True:
            scanning = await until_it_works(self.name, self.poll)
            # A folder that is never emptied must not take the model's processor.
            await asyncio.sleep(max(POLL_SECONDS, 5 * scanning))

    def is_stalled(self, seconds: float) -> bool:
        return time.monotonic() - self._last_progress > seconds

    def poll(self) -> float:
        """Accept the files that have settled, oldest first. Return the processor time that the scan took."""
        started, now = time.thread_time(), self._clock()
        present = self._scan()
        self._taken = {path: taken for path, taken in self._taken.items() if path in present}
        fresh = {path: version for path, version in present.items() if self._taken.get(path) != version}
        self._settling = {
            path: before if (before := self._settling.get(path)) and before[0] == version else (version, now)
            for path, version in fresh.items()
        }
        scanning = time.thread_time() - started
        settled = [item for item in self._settling.items() if now - item[1][1] >= SETTLE_SECONDS]
        if settled:
            self._pattern = pattern_of(self._intake.stamps.of(self._line, refresh=True)[1])
        for path, (version, since) in sorted(settled, key=lambda item: item[1][0].arrived):
            try:
                self._take(path, version, since)
            except OverloadedError:
                break
        self._last_progress = time.monotonic()
        return scanning

    def _scan(self) -> dict[Path, _Version]:
        files = (path for path in walk_files(self._folder) if path.suffix.lower() not in _UNFINISHED)
        return {path: version for path in files if (version := _version_of(path))}

    def _take(self, path: Path, version: _Version, seen_at: float) -> None:
        name = printable(path.relative_to(self._folder).as_posix())
        key = f"folder:{name}:{version.size}:{version.modified}"
        known = self._intake.accepted_digest(self._line, key)
        # A file that was touched while we watched may be another, with the same size and time stamp.
        if known is None or path in self._taken:
            try:
                content, fault = read_file(path), None
            except UnreadableImageError as error:
                content, fault = b"", unreadable(error)
            if _version_of(path) not in (version, None):
                return  # it is being written after all
            identity = self._pattern.identify(name) if self._pattern else None
            self._intake.accept(
                Arrival(
                    line=self._line,
                    part=identity.scope + identity.part if identity else name.removesuffix(printable(path.suffix)),
                    view=identity.view if identity else None,
                    content=content,
                    # A file server's clock may be ahead of ours.
                    captured_at=min(version.arrived, seen_at),
                    key=key if known in (None, digest := digest_of(content)) else f"{key}:{digest}",
                    fault=fault,
                )
            )
        self._taken[path] = version
        self._last_progress = time.monotonic()


def pattern_of(release: Release) -> NamePattern | None:
    pattern = release.recipe.pattern or (release.card.training.pattern if release.card else None)
    return NamePattern(pattern) if pattern else None


def _version_of(path: Path) -> _Version | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _Version(status.st_size, status.st_mtime_ns, status.st_ctime)
