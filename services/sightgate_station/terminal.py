"""What the commands print. Results go to standard output; progress and notes to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import rich.progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sightgate.imaging.files import printable
from sightgate.progress import Progress
from sightgate.rules.judge import apply_policy
from sightgate.rules.verdict import Outcome, Verdict

if TYPE_CHECKING:
    from sightgate.evaluation.evaluate import Evaluation
    from sightgate.runtime.model import Model

# Users' text is never markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)

_LOG_SECONDS = 10
_STYLES = {Outcome.PASS: "green", Outcome.REJECT: "bold red", Outcome.REVIEW: "yellow"}
_CONTROL_CHARACTERS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def plain(text: object) -> str:
    """A name cannot move the cursor or start a line of its own."""
    return printable(str(text)).translate(_CONTROL_CHARACTERS)


def say(message: object, style: str = "") -> None:
    err.print(Text(plain(message), style), soft_wrap=True)


def print_json(value: Any) -> None:
    sys.stdout.write(json.dumps(value, allow_nan=False) + "\n")
    sys.stdout.flush()


class TerminalProgress(Progress):
    """Bars on a terminal. In a log, a line as each step starts and every few seconds."""

    def __init__(self, *, bars: bool = True) -> None:
        self._bars = bars

    def note(self, message: str) -> None:
        say(message)

    def track[T](self, items: Iterable[T], label: str, total: int) -> Iterator[T]:
        if self._bars and err.is_terminal:
            columns = (*rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn())
            with rich.progress.Progress(*columns, console=err, transient=True, redirect_stdout=False) as bar:
                yield from bar.track(items, total, description=label)
        elif self._bars:
            say(f"{label}...")
            last_line = time.monotonic()
            for done, item in enumerate(items):
                if time.monotonic() - last_line > _LOG_SECONDS:
                    last_line = time.monotonic()
                    say(f"{label}: {done} of {total}")
                yield item
        else:
            yield from items


def print_verdict_heading(subject: str) -> None:
    out.print(f"{'OUTCOME':<7}  {'SCORE':>6}  {'LABEL':<14}  {subject}", style="bold")


def print_verdict(subject: object, verdict: Verdict, score: float | None) -> None:
    """One row, with the reasons for a hold below it. Rows stream, so the columns are fixed."""
    row = Text.assemble(
        (f"{verdict.outcome:<7}", _STYLES[verdict.outcome]),
        f"  {'-' if score is None else f'{score:.2f}':>6}  {plain(verdict.label or '-'):<14}  {plain(subject)}",
    )
    for reason in verdict.reasons if verdict.outcome is Outcome.REVIEW else ():
        row.append(f"\n{'':17}{plain(reason)}", "dim")
    out.print(row, soft_wrap=True)


def _counts(corner: str, counts: dict[str, dict[str, int]]) -> Table:
    table = Table(corner, box=None, pad_edge=False)
    for column in next(iter(counts.values())):
        table.add_column(Text(plain(column)), justify="right")
    for row, cells in counts.items():
        table.add_row(Text(plain(row)), *map(str, cells.values()))
    return table


def print_facts(facts: Sequence[tuple[str, object]]) -> None:
    width = max(len(name) for name, _ in facts)
    for name, value in facts:
        out.print(Text.assemble((f"{plain(name):<{width}}  ", "bold"), plain(value)), soft_wrap=True)


def print_model(model: Model, folder: object) -> None:
    card = model.card
    facts = [
        ("Model", f"{model.id} in {folder}"),
        ("Preset", card.training.preset),
        ("Members", ", ".join(f"{member.backbone} ({member.precision})" for member in card.members)),
        *(("Domain" if len(card.views) == 1 else f"Domain of {name}", v.domain) for name, v in card.views.items()),
        *((f"Verified {name}", ", ".join(values)) for name, values in card.metadata.items()),
        ("Aim", card.aim),
        ("Escape rate", card.bound),
    ]
    if card.training.held_out_auroc is not None:
        facts.append(("Held-out AUROC", f"{card.training.held_out_auroc:.4f}"))
    print_facts(facts)
    out.print()
    out.print(_counts(f"Held-out {'images' if len(card.views) == 1 else 'parts'}", card.training.held_out_outcomes))
    if card.aim.cost_ratio is None and not card.aim.fence and not card.bound.meets(card.aim.max_escape_rate):
        needs = f"It needs {card.aim.parts_needed} defective parts, and there are {card.bound.parts}."
        out.print(f"\nThe aim is not shown to be met. {needs}", style="yellow", soft_wrap=True)
    if (held := apply_policy(Verdict(Outcome.PASS), card.policy)).reasons:
        out.print(f"This model passes nothing alone ({held.reasons[0].code}).", style="yellow")


def print_evaluation(evaluation: Evaluation) -> None:
    from sightgate.evaluation.evaluate import TITLES

    earlier = evaluation.before.figures() if evaluation.before else {}
    facts = [
        (TITLES[name], f"{value}; before: {earlier[name]}" if earlier.get(name) else str(value))
        for name, value in evaluation.figures().items()
        if value
    ]
    if evaluation.calibration_error is not None:
        by_chance = f"({evaluation.calibration_floor:.4f} if it were perfectly calibrated)"
        facts.append(("Expected calibration error", f"{evaluation.calibration_error:.4f} {by_chance}"))
    print_facts(facts)
    tables = {
        "Outcome": evaluation.outcomes,
        "Model's label": evaluation.confusion,
        "Held as": evaluation.flags,
        "Before \\ after": evaluation.changes,
    }
    for corner, counts in tables.items():
        if counts:
            out.print()
            out.print(_counts(corner, counts))
    findings = [
        f"Frames whose {group.field} is {group.value} are {name} more often: {getattr(group, name)}."
        for group in evaluation.groups
        for name in group.worse
    ] + [
        f"Held and mistaken frames are more often {trait.text}. Fix that, or train with --augment {trait.augmentation}."
        for trait in evaluation.shared_traits[:1]
    ]
    for finding in findings:
        out.print(f"\n{plain(finding)}", style="yellow", soft_wrap=True)
