"""CSV files as spreadsheets save them."""

import csv
import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from sightgate.errors import DataError


@dataclass(frozen=True)
class Row:
    where: str
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        if not self.cells.get(column):
            raise DataError(f"{self.where}: the column '{column}' is empty.")
        return self.cells[column]


def read_table(path: Path, required: Collection[str], aliases: Mapping[str, str]) -> list[Row]:
    """The rows below the first line that names the required columns. Empty rows are skipped."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise DataError(f"{path}, line {reader.line_num}, is not CSV: {error}.") from error
        for start, (_, cells) in enumerate(lines):
            header = [aliases.get(cell.lower(), cell.lower()) for cell in cells]
            if set(required) <= set(header):
                return _rows(path, header, [line for line in lines[start + 1 :] if any(line[1]) and line[1] != cells])
    raise DataError(f"{path} has no header line with the columns {', '.join(required)}.")


def _rows(path: Path, header: list[str], lines: list[tuple[int, list[str]]]) -> list[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise DataError(f"{path} has two columns that mean '{twice[0]}'. Remove one.")
    rows = []
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise DataError(f"{path}, line {number}, has more cells than the header. Quote cells that hold a comma.")
        padded = cells + [""] * (len(header) - len(cells))
        rows.append(Row(f"{path}, line {number}", dict(zip(header, padded, strict=False))))
    return rows
