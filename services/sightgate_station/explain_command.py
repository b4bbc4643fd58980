"""What `sightgate explain` writes and prints, and the table of `sightgate rank-explanations`."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Column, Table

from sightgate.arrays import Pixels
from sightgate.attribution.explain import explain
from sightgate.attribution.measures import reveal
from sightgate.attribution.methods import METHODS, Explanation, check_method
from sightgate.attribution.subject import Subject
from sightgate.errors import SightgateError, UnreadableImageError
from sightgate.imaging.decode import check_bit_depth, read_image
from sightgate.imaging.files import printable
from sightgate.imaging.overlay import draw_overlay, encode_jpeg, encode_png
from sightgate.imaging.regions import boxes_of, mask_of
from sightgate.inspection import inspect_pixels
from sightgate.parallel import one_thread_per_frame
from sightgate.rules.judge import apply_policy
from sightgate.runtime.model import load
from sightgate.runtime.preprocess import Size
from sightgate_station import terminal

if TYPE_CHECKING:
    from sightgate.attribution.ranking import Ranking


def run_explain(
    model_folder: Path,
    image: Path,
    methods: Sequence[str],
    *,
    out: Path,
    view: str | None,
    jsonl: bool,
    bit_depth: int | None,
) -> None:
    check_bit_depth(bit_depth)
    names, model = dict.fromkeys(map(check_method, methods or METHODS)), load(model_folder)
    try:
        pixels = read_image(image, bit_depth or model.card.bit_depth)
    except UnreadableImageError as error:
        raise SightgateError(f"{image} {error}") from error
    subject, folder, errors = Subject.of(model, pixels, view), _new_folder(out, image.stem[:100]), []
    if not jsonl:
        verdict, scored = inspect_pixels(model, pixels, subject.view)
        terminal.print_verdict_heading("IMAGE")
        terminal.print_verdict(image, apply_policy(verdict, model.card.policy), scored.evidence.defect_score)
        terminal.out.print()
    for name in names:
        with one_thread_per_frame():
            row = _write(subject, pixels, explain(subject, name), folder / name)
        errors += [row["error"]] if row["error"] else []
        if jsonl:
            terminal.print_json(row)
        else:
            terminal.out.print(f"{name:<22}{_describe(row)}", soft_wrap=True)
    terminal.say(f"Wrote {folder}")
    if methods and errors:
        raise SightgateError(errors[0])


def _new_folder(parent: Path, stem: str) -> Path:
    """Images in different folders may share a name."""
    parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (folder := parent / f"{stem}-{number}").mkdir()
            break
    return folder


def _write(subject: Subject, pixels: Pixels, found: Explanation, stem: Path) -> dict[str, Any]:
    row: dict[str, Any] = dict.fromkeys(("picture", "mask", "boxes", "share_needed"))
    picture = found.picture
    if found.heat is not None:
        heat = subject.over_frame(found.heat)
        picture, mask = draw_overlay(pixels, heat), mask_of(heat, Size.of(pixels))
        stem.with_suffix(".mask.png").write_bytes(encode_png(mask))
        row |= {"mask": printable(stem.with_suffix(".mask.png")), "boxes": boxes_of(mask, Size.of(pixels))}
        if revealed := reveal(subject, found.heat):
            row["share_needed"] = revealed.share_needed
    if picture is not None:
        stem.with_suffix(".jpg").write_bytes(encode_jpeg(picture))
        row["picture"] = printable(stem.with_suffix(".jpg"))
    return {"method": stem.name, **row, "error": found.error}


def _describe(row: dict[str, Any]) -> str:
    if row["boxes"] is None:
        return terminal.plain(row["error"] or "a picture")
    where = f"{len(row['boxes'])} region(s), the largest at {row['boxes'][0]}" if row["boxes"] else "points at nothing"
    return where + (f"; {row['share_needed']:.1%} of the pixels give the answer" if row["share_needed"] else "")


def print_ranking(ranking: Ranking) -> None:
    headings = ("IoU", "Peak inside", "Deletion", "Pixels needed", "Seconds")
    table = Table("Method", *(Column(heading, justify="right") for heading in headings), box=None, pad_edge=False)
    for standing in ranking.standings:
        iou, peak, deletion, share = standing.iou, standing.peak_inside, standing.deletion, standing.share_needed
        table.add_row(
            standing.method,
            f"{iou.value:.2f}" if iou else "-",
            f"{peak.count} of {peak.of}" if peak else "-",
            f"{deletion.value:.2f}" if deletion else "-",
            f"{share:.1%}" if share else "-",
            f"{standing.seconds:.1f}",
        )
    terminal.out.print(table)
