"""Select the rows that have a price, and detect malformed rows and mixed instruments."""

import re
import shlex
from collections import Counter
from datetime import date

from metalcast.sources.files.cells import (
    CellRow,
    join_truncated,
    normalize_label,
    quote_cell,
    to_text,
)
from metalcast.sources.files.date_formats import is_date, parse_time_of_day
from metalcast.sources.files.dates import MAX_CORRECTION_DATE_COUNT, RECENT_DATE_COUNT
from metalcast.sources.files.errors import ReadError
from metalcast.sources.files.headers import INSTRUMENT_KEYWORDS
from metalcast.sources.files.numbers import is_number, is_placeholder
from metalcast.sources.files.table import PriceTable


def select_priced_rows(
    table: PriceTable, price_column: int, notes: list[str], *, allow_zero: bool
) -> list[CellRow]:
    """Return the rows with a date and a price, and append the skipped row counts to `notes`.

    Raises:
        ReadError: A row has an invalid date or shifted fields, or no row has a price.
    """
    dated_rows = {
        row.line_number: row
        for row in table.rows
        if is_date(row.get_cell(table.date_column), table.units_per_day)
    }
    if table.grid.separator and dated_rows:
        _check_field_counts(table, list(dated_rows.values()))
    data_lines = range(min(dated_rows, default=0), max(dated_rows, default=0))
    priced_rows, unpriced_rows, undated_lines = list[CellRow](), list[CellRow](), list[str]()
    for row in table.rows:
        date_text, price = to_text(row.get_cell(table.date_column)), row.get_cell(price_column)
        if row.line_number in dated_rows:
            is_holiday_zero = not allow_zero and not re.search(r"[^\D0]", to_text(price))
            (unpriced_rows if is_holiday_zero or is_placeholder(price) else priced_rows).append(row)
        elif row.cells != table.header and (date_text or price != ""):
            # A mistyped date is mostly digits, unlike a footer such as "Total" or "Average 2024".
            digit_count = sum(map(str.isdigit, date_text))
            if (
                digit_count >= max(4, sum(map(str.isalpha, date_text)))
                or row.line_number in data_lines
            ):
                raise row.build_cell_error(table.date_column, "is not a date")
            undated_lines.append(f"line {row.line_number}")
    if not priced_rows:
        raise ReadError(
            f"column {table.get_column_name(price_column)!r} holds no prices: see --price-column.",
            "--price-column",
        )
    first_lines = {
        quote_cell(row.get_cell(price_column)): row.line_number for row in reversed(unpriced_rows)
    }
    if examples := join_truncated(f"{cell} on line {line}" for cell, line in first_lines.items()):
        notes.append(f"rows without a price skipped: {len(unpriced_rows):,} ({examples})")
    if undated_lines:
        notes.append(
            f"rows without a date skipped: {len(undated_lines):,} ({join_truncated(undated_lines)})"
        )
    return priced_rows


def check_single_instrument(
    table: PriceTable, rows: list[CellRow], days: list[date], price_column: int
) -> None:
    """Raise `ReadError` if `rows` mix instruments. An occasional duplicate date is allowed."""
    # For each date, one row per distinct price.
    rows_by_day: dict[date, dict[str, CellRow]] = {}
    for row, day in zip(rows, days, strict=True):
        rows_by_day.setdefault(day, {})[to_text(row.get_cell(price_column))] = row
    conflicts = [list(by_price.values()) for by_price in rows_by_day.values() if len(by_price) > 1]
    has_many_conflicts = len(conflicts) >= 3 or 2 * len(conflicts) > len(rows_by_day)
    for column in table.value_columns:
        name = table.get_column_name(column)
        is_instrument_column = INSTRUMENT_KEYWORDS.matches_whole(name) or (
            has_many_conflicts and all(len(_list_labels(group, column)) > 1 for group in conflicts)
        )
        if is_instrument_column and len(labels := _list_labels(rows, column)) > 1:
            raise ReadError(
                f"it mixes several instruments: {join_truncated(map(quote_cell, labels), 12)}. "
                f"Choose one, as in --where {shlex.quote(f'{name}={labels[0]}')}",
                "--where",
            )
    recent_days = sorted(rows_by_day)[-RECENT_DATE_COUNT:]
    recent_conflict_count = sum(len(rows_by_day[day]) > 1 for day in recent_days)
    if len(rows) > MAX_CORRECTION_DATE_COUNT and 2 * recent_conflict_count > len(recent_days):
        raise ReadError(
            "most of the newest dates have several prices, so the file is intraday or mixes "
            "several instruments. Export daily prices, or select one with --where COLUMN=VALUE.",
            "--where",
        )


def _list_labels(rows: list[CellRow], column: int) -> list[str]:
    """Return the distinct cells of `column` that are neither empty, a number nor a time."""
    cells = dict.fromkeys(to_text(row.get_cell(column)) for row in rows)
    labels = (
        cell for cell in cells if cell and not is_number(cell) and not parse_time_of_day(cell)
    )
    return list({normalize_label(label): label for label in labels}.values())


def _check_field_counts(table: PriceTable, rows: list[CellRow]) -> None:
    """Detect values in the wrong column, as after an unquoted 1,234.5 or a missing separator."""
    [(modal_width, modal_row_count)] = Counter(len(row.cells) for row in rows).most_common(1)
    header_width = max((i + 1 for i, name in enumerate(table.header) if name), default=modal_width)
    max_width = max(modal_width, len(table.header))
    min_width = modal_width if modal_row_count >= 0.9 * len(rows) else 0
    remedy = "a number that contains a comma needs quotes"
    if table.grid.separator == " ":  # Runs of spaces cannot represent an empty cell.
        min_width = max_width if modal_width > 2 else 0
        remedy = "between spaces, an empty cell needs a placeholder such as -"
    for row in rows:
        is_too_long = any(map(is_number, row.cells[header_width:])) or (
            len(row.cells) > max_width and sum(map(is_number, row.cells)) > 1
        )
        if is_too_long or (len(row.cells) < min_width and any(map(is_number, row.cells))):
            raise ReadError(
                f"line {row.line_number} has {'more' if is_too_long else 'fewer'} values than the "
                f"table has columns. Correct that line; {remedy}."
            )
