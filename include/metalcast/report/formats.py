"""Display formats of numbers and dates, shared by the terminal, the pages and the workbook."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from math import floor, log10
from zoneinfo import ZoneInfo

from metalcast.domain.editions import ZONE, Edition


def format_price(value: float | None) -> str:
    """Format `value` with about five significant digits."""
    if value is None:
        return ""
    return f"{value:,.{count_price_decimals(value)}f}"


def count_price_decimals(value: float) -> int:
    magnitude = abs(value)
    return 0 if magnitude >= 10_000 else 1 if magnitude >= 1000 else _count_decimals(magnitude)


def format_exact_price(value: float) -> str:
    """Format `value` with two decimals, or at least four if it is below 10."""
    return f"{value:,.{_count_decimals(abs(value))}f}"


def _count_decimals(magnitude: float) -> int:
    return 2 if magnitude >= 10 or not magnitude else max(4, 3 - floor(log10(magnitude)))


def format_amount(value: float | None) -> str:
    """Format `value` in whole currency units."""
    return "" if value is None else f"{value:z,.0f}"


def format_range(
    low: float | None, high: float | None, format_bound: Callable[[float], str] = format_price
) -> str:
    """Format an interval; return an empty string if it is unknown or has zero width."""
    if low is None or high is None or low >= high:
        return ""
    return f"{format_bound(low)} to {format_bound(high)}"


def format_change(value: float, base: float) -> str:
    return f"{value / base - 1:+z.2%}"


def format_ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def format_share(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def format_odds(value: float | None, is_certain: bool = False) -> str:
    """Format a probability. Unless `is_certain`, it is never rounded to 0% or 100%."""
    if value is None or is_certain or 0.01 <= value <= 0.99:
        return format_share(value)
    return "<1%" if value < 0.01 else ">99%"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_date(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b %Y}"


def format_london_time(utc: datetime) -> str:
    local = utc.replace(tzinfo=UTC).astimezone(ZoneInfo(ZONE))
    return f"{local.day} {local:%b %Y, %H:%M} London"


def format_edition(name: str, as_of_date: date, newest_price_at: datetime | None) -> str:
    """Return the edition's label, marked if it has no price after the previous one's cutoff.

    A new quote triggers such an edition even if it is held. `newest_price_at` is in UTC.
    """
    edition, label = Edition(name), f"{name.capitalize()} edition"
    if edition is Edition.EVENING or not newest_price_at:
        return label
    evening = as_of_date - timedelta(days=edition.days_after)
    previous_cutoff = list(Edition)[edition.number - 1].get_cutoff(evening)
    if newest_price_at.replace(tzinfo=UTC) <= previous_cutoff:
        return f"{label} without its quote, which was held"
    return label


def format_unit(currency: str, unit: str) -> str:
    return "/".join(part for part in (currency, unit) if part)
