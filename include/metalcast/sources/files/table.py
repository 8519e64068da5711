"""Locate the table in a cell grid: its header, date column and price column."""

from collections.abc import Sequence
from itertools import islice, pairwise
from statistics import mode
from typing import NamedTuple, Self

from metalcast.sources.files.cells import (
    Cell,
    CellGrid,
    CellRow,
    join_truncated,
    normalize_label,
    quote_cell,
    to_text,
)
from metalcast.sources.files.date_formats import infer_units_per_day, is_date
from metalcast.sources.files.errors import ReadError
from metalcast.sources.files.headers import DATE_KEYWORDS, NON_PRICE_KEYWORDS, PRICE_KEYWORDS
from metalcast.sources.files.numbers import is_number, is_placeholder

# The header is at most this many rows before the first price.
_MAX_HEADER_DISTANCE = 50


class PriceTable(NamedTuple):
    """Columns are 0-based indices here, and 1-based numbers in options and messages."""

    grid: CellGrid
    header: list[str]
    # The rows before the first price. Each of their cells is an alias of its column.
    preamble_rows: list[CellRow]
    # The rows after the header.
    rows: list[CellRow]
    column_count: int
    date_column: int
    # The scale of numeric dates: see `date_formats`.
    units_per_day: int

    @property
    def value_columns(self) -> list[int]:
        return [i for i in range(self.column_count) if i != self.date_column]

    def get_column_name(self, column: int) -> str:
        """Return the column's header, or its number if it has none."""
        return (self.header[column] if column < len(self.header) else "") or str(column + 1)

    def get_last_values(self, column: int, max_count: int = 20) -> list[Cell]:
        """Return cells of `column` from the last row upwards, without placeholders."""
        cells = (row.get_cell(column) for row in reversed(self.rows))
        return list(islice((cell for cell in cells if not is_placeholder(cell)), max_count))

    def describe_columns(self, columns: list[int], max_count: int = 30) -> str:
        """Format each column's number, header and last value, as choices for the user."""
        labels = (
            name
            if (name := self.get_column_name(i)) == str(i + 1)
            else f"{i + 1} {quote_cell(name)}"
            for i in columns
        )
        values = (to_text((self.get_last_values(i, 1) or ["no values"])[0])[:20] for i in columns)
        return join_truncated(map("{} ({})".format, labels, values, strict=True), max_count)

    def build_choice_error(self, cause: str, option: str, columns: list[int]) -> ReadError:
        return ReadError(
            f"{cause}. Give {option} one of: {self.describe_columns(columns)}.", option
        )

    def find_columns(self, label: str) -> list[int]:
        """Match `label` against the header, else the column numbers, else each preamble row."""
        numbers, key = [str(i + 1) for i in range(self.column_count)], normalize_label(label)
        rows: list[Sequence[Cell]] = [self.header, numbers, *(r.cells for r in self.preamble_rows)]
        for cells in rows:
            if columns := [i for i, cell in enumerate(cells) if normalize_label(cell) == key]:
                return columns
        return []

    def resolve_column(self, label: str | None, option: str, candidates: list[int]) -> int:
        """Return the only candidate that matches `label`, or raise an error that names `option`."""
        columns = sorted(set(self.find_columns(label)) & set(candidates)) if label else candidates
        if len(columns) != 1:
            cause = f"no single column matches {label!r}" if label else "several columns qualify"
            raise self.build_choice_error(cause, option, columns or candidates)
        return columns[0]

    def list_numeric_columns(self) -> list[int]:
        """Return the value columns in which at least half of the last values are numbers."""
        samples = {column: self.get_last_values(column) for column in self.value_columns}
        return [
            i for i, cells in samples.items() if 0 < len(cells) <= 2 * sum(map(is_number, cells))
        ]

    def has_constant_step(self, column: int, step: int = 1) -> bool:
        """Return whether most adjacent rows differ by exactly `step`, in either direction."""
        numbers = [
            float(text) for text in map(to_text, self.get_last_values(column)) if text.isdecimal()
        ]
        return 2 < len(numbers) <= 2 * sum(abs(a - b) == step for a, b in pairwise(numbers))

    def filter_rows(self, condition: str) -> Self:
        """Keep the rows that match `condition`, which has the form COLUMN=VALUE."""
        label, separator, value = condition.partition("=")
        if not label or not separator:
            raise ReadError(f"--where needs COLUMN=VALUE, not {condition!r}.", "--where")
        column = self.resolve_column(label, "--where", list(range(self.column_count)))
        rows = [
            row
            for row in self.rows
            if normalize_label(row.get_cell(column)) == normalize_label(value)
        ]
        if not rows:
            values = dict.fromkeys(quote_cell(row.get_cell(column)) for row in self.rows)
            raise ReadError(
                f"no row has {value!r} in column {label!r}, "
                f"which holds {join_truncated(values, 12)}."
            )
        return self._replace(rows=rows)

    def list_price_candidates(self, label: str | None) -> list[int]:
        """Return the column that `label` names, or else each column that may be the price."""
        if label:
            return [self.resolve_column(label, "--price-column", self.value_columns)]
        # A column headed "Price" is a candidate even if empty, so that no other is read instead.
        exact_matches = [
            i for i, name in enumerate(self.header) if PRICE_KEYWORDS.matches_whole(name)
        ]
        columns = sorted({*self.list_numeric_columns(), *exact_matches} - {self.date_column})
        names = {column: self.get_column_name(column) for column in (0, *columns)}
        candidates = [i for i in columns if not NON_PRICE_KEYWORDS.matches_part(names[i])]
        if names[0] in ("1", "#", "key", "Unnamed: 0") and self.has_constant_step(0):
            candidates = [i for i in candidates if i != 0]  # The first column is a row index.
        keyword_matches = [i for i in candidates if PRICE_KEYWORDS.matches_part(names[i])]
        if keyword_matches and keyword_matches[0] in exact_matches:
            candidates = keyword_matches
        if not candidates:
            raise self.build_choice_error("no column looks like a price", "--price-column", columns)
        # Identical columns, such as "Close" and "Adj Close", are not ambiguous.
        return candidates[:1] if self.has_identical_columns(candidates) else candidates

    def has_identical_columns(self, columns: list[int]) -> bool:
        return all(len({row.get_cell(i) for i in columns}) == 1 for row in self.rows)


def count_dates_by_column(rows: list[CellRow], *, allow_numeric: bool) -> dict[int, int]:
    """Return the date count of each column in which at least half of the cells are dates.

    Only cells whose row has a number in another column are considered. With `allow_numeric`,
    spreadsheet serials and Unix times are dates too.
    """
    cells_by_column: dict[int, list[Cell]] = {}
    for row in rows:
        values = {i: cell for i, cell in enumerate(row.cells) if not is_placeholder(cell)}
        numeric_columns = set(islice((i for i, cell in values.items() if is_number(cell)), 2))
        for column, cell in values.items():
            if numeric_columns - {column}:
                cells_by_column.setdefault(column, []).append(cell)
    scales = {
        i: infer_units_per_day(cells) if allow_numeric else 0
        for i, cells in sorted(cells_by_column.items())
    }
    counts = {
        i: sum(is_date(cell, scale) for cell in cells_by_column[i]) for i, scale in scales.items()
    }
    return {i: count for i, count in counts.items() if 2 * count >= len(cells_by_column[i])}


def find_tables(grid: CellGrid) -> list[PriceTable]:
    """Return one table per candidate date column. Text dates take precedence over numeric ones."""
    sample = grid.rows[:60] + grid.rows[60 :: len(grid.rows) // 40 + 1]
    if columns := count_dates_by_column(sample, allow_numeric=False):
        # In a workbook's date column, a number is a serial that has lost its date format.
        return [_build_table(grid, column, 0 if grid.separator else 1) for column in columns]
    return [
        _build_table(grid, column, infer_units_per_day([row.get_cell(column) for row in sample]))
        for column in count_dates_by_column(sample, allow_numeric=True)
    ]


def select_date_column(
    tables: list[PriceTable], date_label: str | None, price_label: str | None
) -> PriceTable:
    """Return the one of `find_tables`' results that has the correct date column."""
    first, by_column = tables[0], {table.date_column: table for table in tables}
    columns = list(by_column)
    candidates = [
        i for i in columns if DATE_KEYWORDS.matches_whole(by_column[i].get_column_name(i))
    ]
    numeric_columns = [i for i in first.list_numeric_columns() if i not in columns]
    if date_label:
        candidates = columns
    elif not any(map(is_date, first.get_last_values(first.date_column))):
        # Numeric dates need more evidence: nickel and tin prices are in the range of serials, and
        # turnovers in that of Unix times.
        candidates = (
            candidates
            or [i for i, t in by_column.items() if t.has_constant_step(i, t.units_per_day)]
            or [i for i in columns if i == 0 and first.units_per_day > 1]
        )
        if not candidates:
            raise first.build_choice_error(
                "no column is clearly the date", "--date-column", columns
            )
    elif first.has_identical_columns(columns):
        return first
    elif any(min(columns) < i < max(columns) for i in numeric_columns):
        if candidates == columns or all(first.get_column_name(i).isdecimal() for i in columns):
            # Tables side by side: a price column uses the nearest date column on its left.
            price_column = first.resolve_column(price_label, "--price-column", numeric_columns)
            return by_column[max((i for i in columns if i < price_column), default=columns[0])]
        candidates = columns
    return by_column[first.resolve_column(date_label, "--date-column", candidates or columns)]


def _build_table(grid: CellGrid, date_column: int, units_per_day: int) -> PriceTable:
    def has_date(row: CellRow) -> bool:
        return is_date(row.get_cell(date_column), units_per_day)

    def find_numbers(row: CellRow) -> list[int]:
        return [i for i, cell in enumerate(row.cells) if i != date_column and is_number(cell)]

    start = next((i for i, row in enumerate(grid.rows) if has_date(row) and find_numbers(row)), 0)
    numeric_columns = find_numbers(grid.rows[start])
    modal_width = mode(len(row.cells) for row in grid.rows[start : start + 100])
    preamble_rows = [
        _align_header(row, date_column, numeric_columns, modal_width)
        for row in grid.rows[:start]
        if not has_date(row)
    ]
    scored_rows = [
        (score, row)
        for row in preamble_rows[-_MAX_HEADER_DISTANCE:]
        if (score := _score_header(row, date_column, numeric_columns))[0]
    ]
    header = max(scored_rows)[1] if scored_rows else CellRow(-1, [])
    if header.cells and header not in grid.rows[:start]:  # `_align_header` has shifted it.
        grid = grid._replace(notes=(*grid.notes, "the first column assumed to have no header"))
    rows = [row for row in grid.rows if row.line_number > header.line_number]
    column_count = max(len(row.cells) for row in (header, *rows))
    return PriceTable(
        grid,
        list(map(to_text, header.cells)),
        preamble_rows,
        rows,
        column_count,
        date_column,
        units_per_day,
    )


def _align_header(
    row: CellRow, date_column: int, numeric_columns: list[int], modal_width: int
) -> CellRow:
    """Prepend an empty cell if `row` is a header that omits its first column.

    R writes no header cell for its row names, which are row numbers or the dates.
    """
    label = to_text(row.get_cell(max(date_column - 1, 0)))
    has_value_label_over_dates = (
        date_column == 0
        and (PRICE_KEYWORDS.matches_part(label) or NON_PRICE_KEYWORDS.matches_part(label))
        and not DATE_KEYWORDS.matches_part(label)
        and len(row.cells) == modal_width - 1
    )
    has_date_label_over_numbers = (
        DATE_KEYWORDS.matches_whole(label)
        and date_column - 1 in numeric_columns
        and len(row.cells) < modal_width
    )
    return (
        CellRow(row.line_number, ["", *row.cells])
        if has_value_label_over_dates or has_date_label_over_numbers
        else row
    )


def _score_header(row: CellRow, date_column: int, numeric_columns: list[int]) -> tuple[int, ...]:
    """Return a lexicographic score of `row` as the header, starting with its count of labels."""
    date_label = to_text(row.get_cell(date_column))
    has_date_keyword = DATE_KEYWORDS.matches_whole(date_label)
    labels = [to_text(row.get_cell(i)) for i in numeric_columns if row.get_cell(i) != ""]
    if not has_date_keyword and any(map(is_number, labels)):
        labels = []
    return (
        len(labels),
        has_date_keyword,
        sum(cell != "" for cell in row.cells) - bool(date_label),  # Non-empty cells.
        any(map(PRICE_KEYWORDS.matches_part, labels)),
        not date_label,
        row.line_number,
    )
