"""Parse a date column under one field order, and check that the dates are plausible and daily."""

from collections.abc import Iterable
from datetime import date, time
from itertools import pairwise
from statistics import median

from metalcast.sources.files.cells import CellRow, quote_cell
from metalcast.sources.files.date_formats import DATE_ORDERS, DateOrder, parse_date_candidates
from metalcast.sources.files.errors import DateError, NotDailyError, ReadError
from metalcast.sources.files.table import PriceTable

# The frequency of a file is inferred from this many of its newest dates.
RECENT_DATE_COUNT = 12
# A file with at most this many dates may be a list of corrections, scattered or repeated.
MAX_CORRECTION_DATE_COUNT = 5
_DAYS_PER_YEAR = 365.25


def parse_date_column(
    table: PriceTable, rows: list[CellRow], requested_order: DateOrder | None
) -> list[date]:
    """Return the date of each row, under `requested_order` or else the only order that fits."""
    candidates = [
        parse_date_candidates(row.get_cell(table.date_column), table.units_per_day) for row in rows
    ]
    days_by_order = dict(zip(DATE_ORDERS, zip(*candidates, strict=True), strict=True))
    orders = [requested_order] if requested_order else DATE_ORDERS
    valid = {order: list(days_by_order[order]) for order in orders if all(days_by_order[order])}
    if not valid:
        best_order = min(orders, key=lambda order: days_by_order[order].count(None))
        row = rows[days_by_order[best_order].index(None)]
        options = ["--date-order"] if requested_order else []
        origin = "that --date-order gives" if requested_order else "of the other dates"
        raise row.build_cell_error(
            table.date_column, f"is not a date in the {best_order} order {origin}", *options
        )
    # An order that reads the day as a two-digit year puts consecutive rows a year apart.
    median_gaps = {order: median(_compute_gaps(days) or [0]) for order, days in valid.items()}
    if min(median_gaps.values()) <= 31:
        valid = {order: days for order, days in valid.items() if median_gaps[order] < 365}
    days: list[date] = next(iter(valid.values()))
    ambiguous_indices = [
        i for i, day in enumerate(days) if any(other[i] != day for other in valid.values())
    ]
    # With month names, dmy equals mdy, and by convention 15-Jan-24 starts with the day.
    if ambiguous_indices and not days == valid.get("dmy") == valid.get("mdy"):
        # More than 12 daily dates would include a day above 12, which determines the order.
        if len(set(days)) > 12:
            check_daily_frequency(min(valid.values(), key=lambda days: max(_compute_gaps(days))))
        index = ambiguous_indices[0]
        choices = " or ".join(f"{days[index]} ({order})" for order, days in valid.items())
        raise ReadError(
            "the day and month order is ambiguous: "
            f"{quote_cell(rows[index].get_cell(table.date_column))} on line "
            f"{rows[index].line_number} could be {choices}. Give --date-order {'|'.join(valid)}.",
            "--date-order",
        )
    return days


def has_mixed_date_types(table: PriceTable, rows: list[CellRow]) -> bool:
    """Return whether a spreadsheet has converted some of the dates and left others as text."""
    candidates = (
        parse_date_candidates(row.get_cell(table.date_column), table.units_per_day) for row in rows
    )
    is_unambiguous = [len(set(days)) == 1 for days in candidates]
    return any(is_unambiguous) and not all(is_unambiguous)


def check_not_scrambled(days: list[date], *, has_mixed_types: bool) -> None:
    if _is_scrambled(days, has_mixed_types=has_mixed_types):
        raise DateError(
            "the dates are scrambled: day and month are swapped wherever the day is 12 or less",
            "A spreadsheet does that to a file from another locale. Export it again, and import it "
            "without saving it from a spreadsheet.",
            'Parse them with their format, such as `pd.to_datetime(dates, format="%d/%m/%Y")`.',
        )


def check_boundary_years(days: list[date]) -> None:
    """Raise `DateError` if the oldest or newest date fits its adjacent rows only in their year."""
    if len(days) <= RECENT_DATE_COUNT:
        return
    for day in (min(days), max(days)):
        start = min(max(days.index(day) - 1, 0), len(days) - 3)
        neighbours = [other for other in days[start : start + 3] if other != day]
        is_daily = len(neighbours) == 2 and abs(neighbours[0] - neighbours[1]).days <= 7
        if is_daily and all(_is_whole_years_apart(day, other) for other in neighbours):
            raise DateError(
                f"the date {day} is next to {neighbours[0]}, so its year is probably mistyped",
                "Correct or remove that row.",
                "Correct or drop that row.",
            )


def check_daily_frequency(days: list[date], times: Iterable[time | None] = ()) -> None:
    """Raise `NotDailyError` if the newest dates are weekly or sparser, or have several `times`."""
    recent_days = sorted(set(days))[-RECENT_DATE_COUNT:]
    gaps = _compute_gaps(recent_days)
    is_periodic = len(gaps) >= 3 and (set(gaps) == {7} or min(gaps) >= max(28, max(gaps) - 5))
    if (is_periodic or len(recent_days) > MAX_CORRECTION_DATE_COUNT) and (gap := median(gaps)) >= 5:
        frequency = "weekly" if gap < 25 else "monthly" if gap < 45 else "quarterly or yearly"
        raise NotDailyError(f"{frequency}: the newest dates are about {gap:.0f} days apart")
    recent_timestamps = {
        pair for pair in zip(days, times, strict=False) if pair[0] >= recent_days[0]
    }
    if len(recent_timestamps) > 1.5 * len(recent_days):
        raise NotDailyError(
            "intraday: a date has several times",
            "Export daily prices, or select one time with --where COLUMN=VALUE.",
            "--where",
        )


def count_weekend_days(days: list[date]) -> int:
    return sum(day.isoweekday() > 5 for day in set(days))


def _is_whole_years_apart(first: date, second: date) -> bool:
    """Compare with a tolerance of seven days."""
    day_count = abs((first - second).days)
    year_count = round(day_count / _DAYS_PER_YEAR)
    return year_count > 0 and abs(day_count - year_count * _DAYS_PER_YEAR) <= 7


def _is_scrambled(days: list[date], *, has_mixed_types: bool) -> bool:
    """Return whether swapping day and month wherever possible gives far more plausible dates."""
    unswappable_count = sum(day.day > 12 for day in days)
    if not unswappable_count:
        # A swap turns the first days of the months into 1 to 12 January of each year.
        return all(day.month == 1 for day in days) and len(set(days)) > max(
            12, len({day.year for day in days})
        )
    if len(days) < 8 and not has_mixed_types:
        return False
    swapped = [day if day.day > 12 else date(day.year, day.day, day.month) for day in days]
    # Sorting the rows removes the large gaps, but not the weekend dates that a swap creates.
    has_excess_weekends = count_weekend_days(days) >= 4 + 10 * count_weekend_days(swapped)
    has_excess_gaps = sum(_compute_gaps(days)) > 2 * sum(_compute_gaps(swapped))
    return (unswappable_count >= 20 and has_excess_weekends) or has_excess_gaps


def _compute_gaps(days: list[date]) -> list[int]:
    """Return the non-zero absolute differences between consecutive dates, in days."""
    return [abs((second - first).days) for first, second in pairwise(days) if first != second]
