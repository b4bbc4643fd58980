"""A line runs one product at a time. Where a frame's product is in doubt, no model judges it."""

from collections.abc import Collection
from dataclasses import dataclass

from sightgate.rules.verdict import Reason

CHANGEOVER, WRONG_PRODUCT = "changeover", "wrong_product"
DOUBTS = (CHANGEOVER, WRONG_PRODUCT)


def scope_of(line: str, product: str | None) -> str:
    """What labels, data sets, releases and baselines belong to. No name has a colon of its own."""
    return f"{line}:{product}" if product else line


def line_of(scope: str) -> str:
    return scope.partition(":")[0]


@dataclass(frozen=True, kw_only=True)
class Changeover:
    """A line's latest. It is done once the product's model has been loaded and tested."""

    product: str = ""
    previous: str = ""
    is_done: bool = True
    # Why it failed.
    fault: str = ""
    ordered_by: str = ""
    ordered_at: float = 0
    # Counts up whenever any of the above changes.
    turn: int = 0

    @property
    def state(self) -> str:
        return "done" if self.is_done else "failed" if self.fault else "pending"


def product_at_start(before: Changeover, given: Collection[str]) -> str | None:
    """The one to change over to unasked: a line's only recipe, unless somebody has chosen another product."""
    return min(given) if len(given) == 1 and "" in (before.product, *given) else None


def doubt_of_product(
    changeover: Changeover, *, captured_at: float, named: str | None = None, of_part: str | None = None
) -> Reason | None:
    """`named` is the product by the sender's word, and `of_part` that of the part's earlier views."""
    if named is not None and named != changeover.product:
        running = f"is set to {changeover.product}" if changeover.product else "has no product"
        return Reason(WRONG_PRODUCT, f"the frame was sent as the product {named!r}, but the line {running}.")
    is_older = captured_at < changeover.ordered_at and named is None
    # Only then is the frame known to be as old as the part's recipe.
    if is_older and of_part == changeover.previous != changeover.product:
        return None
    if not changeover.is_done:
        return Reason(CHANGEOVER, changeover.fault or f"the changeover to {changeover.product} was not yet done.")
    if is_older or of_part not in (None, changeover.product):
        return Reason(CHANGEOVER, f"the line changed over to {changeover.product} while the part was on its way.")
    return None
