"""The common representation of delimited text, JSON and worksheets: rows of cells."""

from collections.abc import Iterable
from typing import NamedTuple
from unicodedata import normalize

from metalcast.sources.files.errors import ReadError

# A float is a number that the file stores as a number. A workbook's dates arrive as ISO text.
Cell = str | float
# Longer cells are never values, so the regular expressions need not scan them.
MAX_VALUE_LENGTH = 60


class CellRow(NamedTuple):
    line_number: int
    cells: list[Cell]

    def get_cell(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""

    def build_cell_error(self, column: int, cause: str, *options: str) -> ReadError:
        cell = quote_cell(self.get_cell(column))
        return ReadError(
            f"line {self.line_number}: {cell} {cause}. Correct or delete that line.", *options
        )


class CellGrid(NamedTuple):
    """The non-empty rows of a text file, a worksheet or a JSON list of records."""

    rows: list[CellRow]
    sheet_name: str | None = None
    is_hidden: bool = False
    # The field separator, for text only.
    separator: str | None = None
    # What was inferred while parsing, for the import summary.
    notes: tuple[str, ...] = ()


def to_cell(value: object) -> Cell:
    return value if isinstance(value, float) else str("" if value is None else value).strip()


def to_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def quote_cell(cell: Cell) -> str:
    return repr(to_text(cell)[:MAX_VALUE_LENGTH])


def join_truncated(items: Iterable[str], max_count: int = 5) -> str:
    """Join the first `max_count` items with commas, and append the count of the others."""
    items = list(items)
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix


def normalize_label(cell: Cell) -> str:
    """Return a comparison key that ignores case, whitespace and trailing full stops."""
    return "".join(normalize("NFKC", to_text(cell)).casefold().split()).rstrip(".")
