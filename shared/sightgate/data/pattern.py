"""Parts and views from file names."""

import re
from dataclasses import dataclass

from sightgate.data.sample import MAIN_VIEW
from sightgate.errors import DataError

_FIELDS = {"{part}": "(?P<part>[^/]+)", "{view}": "(?P<view>[^/]+)", "{shot}": "[^/]+", "*": "[^/]*"}


@dataclass(frozen=True)
class Identity:
    part: str
    view: str
    # The folders above what the pattern matched.
    scope: str = ""


class NamePattern:
    """A template for the end of a path, such as `{part}_{view}`, or a regular expression for the file's name."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._is_template = "(?P<" not in text
        pieces = re.split(r"(\{\w*\}|\*)", text)
        if self._is_template and (unknown := [p for p in pieces[1::2] if p not in _FIELDS]):
            raise DataError(f"The pattern {text!r} has {unknown[0]}, but only {', '.join(_FIELDS)} are known.")
        template = "(?<![^/])" + "".join(_FIELDS.get(piece) or re.escape(piece) for piece in pieces) + "$"
        try:
            self._regex = re.compile(template if self._is_template else text)
        except re.error as error:
            raise DataError(f"The pattern {text!r} is not valid: {error}.") from error
        if "part" not in self._regex.groupindex:
            raise DataError(f"The pattern {text!r} does not name the part. Write one like '{{part}}_{{view}}'.")

    def identify(self, path: str) -> Identity | None:
        """`path` has forward slashes. The pattern may leave out its extension."""
        for name in (re.sub(r"\.[^./]*$", "", path), path):
            start = 0 if self._is_template else name.rfind("/") + 1
            if (match := self._regex.search(name[start:])) and match["part"]:
                scope = name[: match.start() if self._is_template else start]
                return Identity(match["part"], match.groupdict().get("view") or MAIN_VIEW, scope)
        return None
