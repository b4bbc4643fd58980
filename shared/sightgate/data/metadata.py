"""What is declared about frames, such as their camera, and for which values a model is verified."""

from collections import defaultdict
from collections.abc import Sequence

from sightgate.data.sample import Sample
from sightgate.errors import DataError

# A manifest's other columns, such as the shift, are reported on and limit nothing unless they are declared.
ALWAYS_LIMITED = ("camera", "product", "modality")


def split_field(text: str) -> tuple[str, str | None]:
    """`FIELD=VALUE`, or `FIELD` alone."""
    name, equals, value = (piece.strip() for piece in text.partition("="))
    if not name or (equals and not value):
        raise DataError(f"{text!r} is not a field and its value. Write it like camera=left.")
    return name.lower(), value or None


def verified_metadata(samples: Sequence[Sample], declared: Sequence[str]) -> dict[str, list[str]]:
    """`declared` holds `FIELD=VALUE` for a value, or `FIELD` for every value in the manifest's column."""
    in_columns: dict[str, set[str]] = defaultdict(set)
    verified: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        for column, cell in sample.metadata.items():
            in_columns[column].add(cell)
    for name, value in [*((name, None) for name in ALWAYS_LIMITED if name in in_columns), *map(split_field, declared)]:
        if value is None and name not in in_columns:
            raise DataError(f"No manifest gives the {name} of the training frames. Add that column, or {name}=VALUE.")
        verified[name] |= {value} if value else in_columns[name]
    return {name: sorted(values) for name, values in sorted(verified.items())}
