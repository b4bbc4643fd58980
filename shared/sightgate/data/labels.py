"""Which class folders hold good parts."""

import re
from collections.abc import Collection, Sequence

from sightgate.errors import DataError

_GOOD_WORDS = {"good", "ok", "okay", "pass", "passed", "normal", "nominal", "gut", "conforming", "accepted"}
_GOOD_NAMES = {"io", "nodefect", "nodefects", "nondefective", "notdefective", "defectfree", "flawless"}
_BAD_WORDS = {"bad", "ng", "nok", "nio", "def", "defect", "defects", "defective", "fail", "failed", "faulty"}
_BAD_WORDS |= {"reject", "rejected", "anomaly", "anomalous", "abnormal", "schlecht", "not", "no", "non"}
_HOW = "Name the good class with --good NAME, or pass --no-good if every class is a defect."


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())


def sounds_good(name: str) -> bool:
    words = _words(name)
    return "".join(words) in _GOOD_NAMES or (bool(words) and words[0] in _GOOD_WORDS and not _BAD_WORDS & set(words))


def find_good_folders(folders: Collection[str], stated: Sequence[str] | None) -> set[str]:
    """`stated` is the user's choice: some names, none, or None to go by the folders' names."""
    listing = ", ".join(sorted(folders))
    if stated is not None:
        if missing := [name for name in stated if name.casefold() not in map(str.casefold, folders)]:
            raise DataError(f"There is no class named {missing[0]!r}. The classes are: {listing}.")
        good = {folder for folder in folders if folder.casefold() in map(str.casefold, stated)}
        if left_out := [folder for folder in folders if folder.casefold() == "good" and folder not in good]:
            raise DataError(f"The class {left_out[0]!r} cannot be a defect. Add --good {left_out[0]}, or rename it.")
        return good
    good = {folder for folder in folders if sounds_good(folder)}
    if len({name.casefold() for name in good}) > 1:
        raise DataError(f"Several classes may be good: {', '.join(sorted(good))}. Give --good NAME for each that is.")
    if not good and any((_GOOD_WORDS | _BAD_WORDS | {"free"}) & set(_words(folder)) for folder in folders):
        raise DataError(f"Cannot tell which of these classes holds good parts: {listing}. {_HOW}")
    return good
