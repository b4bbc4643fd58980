"""`sightgate inspect`: prints results as they come, and writes their overlays."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sightgate.data.metadata import split_field
from sightgate.device.choice import load
from sightgate.errors import SightgateError
from sightgate.imaging.decode import read_image
from sightgate.imaging.overlay import draw_overlay, encode_jpeg
from sightgate.imaging.regions import focus
from sightgate.inspection import Result, inspect
from sightgate.parallel import stream_map
from sightgate.rules.verdict import Outcome
from sightgate_station import terminal


def run_inspect(
    model_folder: Path,
    paths: Sequence[Path],
    *,
    jsonl: bool,
    heatmaps: Path | None,
    pattern: str | None,
    manifest: Path | None,
    metadata: Sequence[str],
    bit_depth: int | None,
) -> None:
    declared = {name: value for name, value in map(split_field, metadata) if value}
    if len(declared) < len(metadata):
        raise SightgateError("Give each --metadata field once, with its value, like camera=left.")
    model = load(model_folder)
    # Rows that stream onto the same terminal are progress enough.
    progress = terminal.TerminalProgress(bars=terminal.err.is_terminal and not terminal.out.is_terminal)
    results = inspect(
        model, paths, pattern=pattern, manifest=manifest, metadata=declared, bit_depth=bit_depth, progress=progress
    )
    tally: Counter[Outcome] = Counter()
    for result, overlay in _with_overlays(results, heatmaps, bit_depth or model.card.bit_depth):
        if jsonl:
            terminal.print_json(result.as_json() | ({"heatmap": overlay and str(overlay)} if heatmaps else {}))
        else:
            if not tally:
                terminal.print_verdict_heading("IMAGE")
            terminal.print_verdict(result.path, result.verdict, result.defect_score)
        tally[result.outcome] += 1
    if not tally:
        raise SightgateError(f"There are no files in {', '.join(map(str, paths))}.")
    terminal.say(f"{tally.total()} image(s): " + ", ".join(f"{tally[outcome]} {outcome}" for outcome in Outcome))


def _with_overlays(
    results: Iterable[Result], folder: Path | None, bit_depth: int
) -> Iterator[tuple[Result, Path | None]]:
    if folder is None:
        return ((result, None) for result in results)
    folder.mkdir(parents=True, exist_ok=True)

    def write(result: Result) -> tuple[Result, Path | None]:
        if result.heat is None:
            return result, None
        pixels = read_image(result.path, bit_depth)
        overlay = encode_jpeg(draw_overlay(pixels, focus(result.heat, pixels)))
        return result, _write_new(folder, result.path.stem[:100], overlay)

    return stream_map(write, results)


def _write_new(folder: Path, stem: str, content: bytes) -> Path:
    """Never over another file: images in different folders may share a name."""
    for number in itertools.count(1):
        path = folder / f"{stem}{f'-{number}' if number > 1 else ''}.heat.jpg"
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            continue
        break
    return path
