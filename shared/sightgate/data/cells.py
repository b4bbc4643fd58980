"""A spreadsheet runs text that starts like a formula, even in quotes, unless an apostrophe leads it."""

import re

_FORMULA = re.compile(r"['\s]*[-=+@]")


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def as_typed(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
