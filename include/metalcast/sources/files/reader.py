"""Read one series of daily prices from a file, and reject the file if it is ambiguous."""

import re
from dataclasses import dataclass
from pathlib import Path

from metalcast.domain.observations import DatedPrice
from metalcast.sources.files.cells import CellGrid, join_truncated, normalize_label, to_text
from metalcast.sources.files.data_rows import check_single_instrument, select_priced_rows
from metalcast.sources.files.date_formats import DateOrder, is_date, parse_time_of_day
from metalcast.sources.files.dates import has_mixed_date_types, parse_date_column
from metalcast.sources.files.errors import NotDailyError, ReadError
from metalcast.sources.files.numbers import DecimalMark, parse_price_column
from metalcast.sources.files.sheets import read_grids
from metalcast.sources.files.table import PriceTable, find_tables, select_date_column
from metalcast.sources.files.timestamps import TimestampConvention, resolve_trading_days

SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
"""Lower-case suffixes that select files from a directory. The content determines the format."""
_ISO_DATE_AND_THREE_DECIMALS = re.compile(r"\d{4}-\d\d-\d\d.* -?\d{1,3}\.\d{3}")
_MONTH_OR_YEAR = re.compile(r"\D{0,10}(\d\d?\D)?(19|20)\d\d(\D{1,2}\d\d?\D?)?|[^\W\d]{3,4}\W\d\d")


@dataclass(frozen=True)
class ReadOptions:
    """Options that resolve an ambiguous file. A column is a header, or a 1-based number."""

    price_column: str | None = None
    date_column: str | None = None
    sheet: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    # Conditions of the form COLUMN=VALUE. A row must match all of them.
    where: tuple[str, ...] = ()
    stamps: TimestampConvention | None = None
    # An input series, such as a change in stocks, in which zero is a value and not a holiday.
    is_input: bool = False


@dataclass(frozen=True)
class PriceFile:
    # Oldest first. Duplicate dates and negative prices are left for validation.
    rows: list[DatedPrice]
    column: str
    sheet: str | None
    # What was skipped or inferred, for the import summary.
    notes: list[str]


def read_price_file(path: Path, options: ReadOptions = ReadOptions()) -> PriceFile:
    """Raise `ReadError` if `path` is unreadable, malformed, ambiguous or not daily."""
    try:
        tables = _select_sheet(read_grids(path), options)
        table = select_date_column(tables, options.date_column, options.price_column)
        for condition in options.where:
            table = table.filter_rows(condition)
        return _read_column(table, _select_price_column(table, options), options)
    except ReadError as error:
        raise ReadError(f"Cannot read {path}: {error}", *error.options) from None


def _read_column(table: PriceTable, price_column: int, options: ReadOptions) -> PriceFile:
    notes, date_column = list(table.grid.notes), table.date_column
    rows = select_priced_rows(table, price_column, notes, allow_zero=options.is_input)
    # The time is in the date column, or in the column after it.
    times = [
        parse_time_of_day(row.get_cell(date_column), table.units_per_day)
        or parse_time_of_day(row.get_cell(date_column + 1))
        for row in rows
    ]
    days = resolve_trading_days(
        parse_date_column(table, rows, options.date_order),
        times,
        notes,
        convention=options.stamps,
        is_input=options.is_input,
        has_mixed_types=has_mixed_date_types(table, rows),
    )
    check_single_instrument(table, rows, days, price_column)
    decimal_mark = options.decimal
    # Comma- or space-separated files with ISO dates do not group thousands with points.
    lines = (f"{row.get_cell(date_column)} {row.get_cell(price_column)}" for row in rows)
    if (
        not decimal_mark
        and table.grid.separator in (",", " ")
        and all(map(_ISO_DATE_AND_THREE_DECIMALS.fullmatch, lines))
    ):
        decimal_mark = "."
        notes.append("the point read as the decimal mark")
    notes += ["dates read as Unix times, in UTC"] if table.units_per_day > 1 else []
    prices = parse_price_column(rows, price_column, decimal_mark)
    return PriceFile(
        sorted(zip(days, prices, strict=True), key=lambda row: row[0]),
        table.get_column_name(price_column),
        table.grid.sheet_name,
        notes,
    )


def _find_read_error(table: PriceTable, column: int, options: ReadOptions) -> ReadError | None:
    """Try to read `column`, so that an error message offers only choices that can succeed."""
    try:
        _read_column(table, column, options)
    except ReadError as error:
        return error
    return None


def _select_price_column(table: PriceTable, options: ReadOptions) -> int:
    columns = table.list_price_candidates(options.price_column)
    errors = {i: _find_read_error(table, i, options) for i in columns[:8] if len(columns) > 1}
    daily_columns = [i for i in columns if not isinstance(errors.get(i), NotDailyError)]
    if len(columns) == 1 or not daily_columns:
        return columns[0]
    error = table.build_choice_error(
        "the price column is ambiguous", "--price-column", daily_columns
    )
    # If every choice fails too, report both errors, so that one retry can resolve them.
    if all(errors.values()) and (next_error := errors.get(daily_columns[0])):
        raise ReadError(f"{error} Also, {next_error}", *error.options, *next_error.options)
    raise error


def _select_sheet(grids: list[CellGrid], options: ReadOptions) -> list[PriceTable]:
    """Return the candidate tables, one per date column, of the only sheet that fits `options`."""

    def is_daily(table: PriceTable) -> bool:
        errors = (_find_read_error(table, i, options) for i in table.list_numeric_columns())
        return not all(isinstance(error, NotDailyError) for error in errors)

    if options.sheet and any(grid.sheet_name for grid in grids):
        names, key = (repr(grid.sheet_name) for grid in grids), normalize_label(options.sheet)
        grids = [grid for grid in grids if normalize_label(grid.sheet_name or "") == key]
        if not grids:
            raise ReadError(
                f"it has no sheet {options.sheet!r}. "
                f"Give --sheet one of: {join_truncated(names, 20)}.",
                "--sheet",
            )
    else:
        grids = [grid for grid in grids if not grid.is_hidden]
    if not (sheets := [tables for tables in map(find_tables, grids) if tables]):
        raise _build_no_table_error(grids)
    if label := options.price_column:
        sheets = [tables for tables in sheets if tables[0].find_columns(label)] or sheets
    if len(sheets) > 1:
        sheets = [tables for tables in sheets if any(map(is_daily, tables))] or sheets[:1]
    if len(sheets) > 1:
        choices = (
            f"{table.grid.sheet_name!r} [{table.describe_columns(table.list_numeric_columns(), 2)}]"
            for table, *_ in sheets
        )
        raise ReadError(
            "several sheets hold prices. "
            f"Give --sheet and --price-column: {join_truncated(choices, 8)}.",
            "--sheet",
            "--price-column",
        )
    return sheets[0]


def _build_no_table_error(grids: list[CellGrid]) -> ReadError:
    for rows in (grid.rows[:100] for grid in grids):
        if any(sum(map(is_date, row.cells)) > 2 for row in rows):
            return ReadError("the dates run across the sheet. Save one row per day.")
        period_count = sum(bool(_MONTH_OR_YEAR.fullmatch(to_text(row.get_cell(0)))) for row in rows)
        if 2 * period_count > len(rows):
            return NotDailyError("monthly or yearly, or their dates are split over several columns")
    return ReadError("no row holds both a date and a price, such as 2024-01-31 and 1234.5.")
