"""Parse one cell as a date, under each field order, and as a time of day.

A numeric date is a spreadsheet serial or a Unix time. `units_per_day` gives its scale: 0 if numbers
are not dates, 1 for serials, and 86,400 times a power of 1,000 for Unix times.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import product
from math import inf
from typing import Any, Literal

from babel.dates import get_day_names, get_month_names
from dateutil import parser

from metalcast.sources.files.cells import MAX_VALUE_LENGTH, Cell, to_text

DateOrder = Literal["dmy", "mdy", "ymd"]
DATE_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
# The date under each of `DATE_ORDERS`, or None where that order is invalid.
DateCandidates = tuple[date | None, ...]
_NO_CANDIDATES: DateCandidates = (None, None, None)
_SECONDS_PER_DAY = 86_400
_TIME_SUFFIX = re.compile(
    r"(?:^|[ t,]+)(?P<time>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?)"
    r" ?(?:(?P<utc>z|utc|gmt)|[a-z]{3,4})? ?(?P<offset>[-+]\d\d:?(?:\d\d)?)?(?: \(\D+\))?$",
    re.IGNORECASE,
)
# Nanosecond times are formatted with an exponent.
_NUMERIC_DATE = re.compile(r"-?\d{1,19}([.,]\d+)?|\d\.\d{6,}e\+1\d")
# Three separated numbers, or text with at least one letter.
_TEXT_DATE = re.compile(r"\d+( ?[-/. ] ?\d+){2}\.?|(?=.*[^\W\d])[\w\s.,/()'-]+")
_WORD = re.compile(r"[^\W\d_]+")
_parse_time_cached = lru_cache(maxsize=4096)(parser.parse)
_LANGUAGES = "en de fr es pt it nl id tr pl ru uk sv da nb cs ro hu zh ja ko"
_NAME_FORMATS: list[tuple[Any, str]] = [*product(("wide", "abbreviated"), _LANGUAGES.split())]
_MONTH_NUMBERS = {"mrz": "3"} | {  # Excel abbreviates the German March as Mrz.
    name.lower().rstrip("."): str(number)
    for width, language in _NAME_FORMATS
    for context in ("format", "stand-alone")
    for number, name in get_month_names(width, context, language).items()
}
_WEEKDAY_NAMES = " ".join(
    name.lower()
    for width, language in _NAME_FORMATS
    for name in get_day_names(width, locale=language).values()
)
_IGNORED_WORDS = set(_WORD.findall(f"st nd rd th er of de del 年 月 日 년 \u0433 {_WEEKDAY_NAMES}"))


def infer_units_per_day(cells: list[Cell]) -> int:
    """Return the Unix time scale that puts the largest cell in 1975 to 2098, or else 1."""
    max_value = max(map(_parse_numeric_date, cells), default=0)
    scales = (_SECONDS_PER_DAY * 1000**power for power in range(4))
    return next((scale for scale in scales if 2_000 < max_value / scale < 47_000), 1)


def parse_date_candidates(cell: Cell, units_per_day: int = 0) -> DateCandidates:
    """Return the date that `cell` denotes under each of `DATE_ORDERS`."""
    if timestamp := _parse_numeric_timestamp(cell, units_per_day):
        return (timestamp.date(),) * 3
    is_too_long = len(text := to_text(cell)) > 2 * MAX_VALUE_LENGTH
    return _NO_CANDIDATES if is_too_long else _parse_text_date(_TIME_SUFFIX.sub("", text).lower())


def is_date(cell: Cell, units_per_day: int = 0) -> bool:
    return any(parse_date_candidates(cell, units_per_day))


def parse_time_of_day(cell: Cell, units_per_day: int = 0) -> time | None:
    """Return the time at the end of `cell`, with its UTC offset if it has one."""
    if timestamp := _parse_numeric_timestamp(cell, units_per_day):
        return timestamp.timetz()
    with suppress(ValueError):
        if match := _TIME_SUFFIX.search(to_text(cell)[-MAX_VALUE_LENGTH:]):
            offset = match["offset"] or ("Z" if match["utc"] else "")
            parsed: datetime = _parse_time_cached(f"{match['time']} {offset}")
            return parsed.time() if parsed.utcoffset() is None else parsed.timetz()
    return None


def _parse_numeric_date(cell: Cell) -> float:
    """Return the number in `cell`, or -inf if it cannot be a serial or a Unix time."""
    return float(text.replace(",", ".")) if _NUMERIC_DATE.fullmatch(text := to_text(cell)) else -inf


def _parse_numeric_timestamp(cell: Cell, units_per_day: int) -> datetime | None:
    value = _parse_numeric_date(cell) if units_per_day else -inf
    if units_per_day == 1 and 20_000 <= value < 70_000:  # 1954 to 2091
        return datetime.fromisoformat("1899-12-30") + timedelta(
            seconds=round(value * _SECONDS_PER_DAY)
        )
    if units_per_day > 1 and -25_000 < value / units_per_day < 47_000:  # 1901 to 2098
        return datetime.fromtimestamp(value / (units_per_day // _SECONDS_PER_DAY), UTC)
    return None


@lru_cache(maxsize=2**15)
def _parse_text_date(text: str) -> DateCandidates:
    if len(text) == 8 and text.isdecimal():
        year_first = _parse_text_date(f"{text[:4]}-{text[4:6]}-{text[6:]}")
        return (
            year_first
            if any(year_first)
            else _parse_text_date(f"{text[:2]}-{text[2:4]}-{text[4:]}")
        )
    numbers, words = re.findall(r"\d+", text), _WORD.findall(text)
    # Take the last month name, because a leading "mar" is Tuesday in French and Spanish.
    month_names = [word for word in words if word in _MONTH_NUMBERS]
    month_name = month_names[-1] if month_names and len(numbers) == 2 else None
    fields = [numbers[0], _MONTH_NUMBERS[month_name], numbers[1]] if month_name else numbers
    has_unknown_word = any(word != month_name and word not in _IGNORED_WORDS for word in words)
    if len(fields) != 3 or has_unknown_word or not _TEXT_DATE.fullmatch(text):
        return _NO_CANDIDATES
    first, middle, last = fields
    dmy, ymd = _build_date(last, middle, first), _build_date(first, middle, last)
    if len(first) == 4 or (month_name and len(last) == 4):
        return (dmy or ymd,) * 3
    return dmy, dmy if month_name else _build_date(last, first, middle), ymd


def _build_date(year: str, month: str, day: str) -> date | None:
    """Return None unless the date is valid and in 1900 to 2099. Two-digit years pivot at 50."""
    year = ("20" if year < "50" else "19") + year if len(year) == 2 else year
    with suppress(ValueError):
        return date.fromisoformat(f"{year}-{month:0>2}-{day:0>2}") if "19" < year < "21" else None
    return None
