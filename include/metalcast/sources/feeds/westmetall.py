"""Westmetall: LME official prices and London gold, as one HTML table per metal and year."""

import re
from collections.abc import Iterator
from datetime import UTC, date
from functools import lru_cache, partial

from babel.dates import get_month_names
from selectolax.lexbor import LexborHTMLParser

from metalcast.domain.catalog import Series
from metalcast.domain.observations import DatedPrice
from metalcast.sources.feeds.errors import (
    EmptyYearError,
    NoPricesError,
    ResponseFormatError,
    check_not_challenge,
)
from metalcast.sources.feeds.parsing import parse_records
from metalcast.sources.feeds.request import FeedRequest, FetchScope

# From Babel, because strptime's month names follow the process locale.
_MONTH_NUMBERS = {name.casefold(): number for number, name in get_month_names(locale="en").items()}
# A year's first session can be as late as 4 January, and its row can lag.
MAX_EMPTY_JANUARY_DAY = 7
# The lookahead excludes 17.120, which is how the site's German pages group thousands.
_NUMBER = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?")


def build_requests(scope: FetchScope) -> Iterator[FeedRequest]:
    """Yield the newest year first, so that an interrupted backfill omits only old prices."""
    today = scope.now.astimezone(UTC).date()
    for year in range(today.year, min(scope.settings.first_year, today.year) - 1, -1):
        for symbol in scope.symbols:
            yield FeedRequest(
                symbol,
                "/en/markdaten.php",
                partial(parse_year, year=year),
                query={"action": "table", "field": symbol, "year": str(year)},
                part=str(year),
                is_final=today >= date(year + 1, 2, 1),
                may_be_empty=today <= date(year, 1, MAX_EMPTY_JANUARY_DAY),
            )


def parse_year(text: str, series: Series, year: int) -> list[DatedPrice]:
    if not (table := _extract_price_table(text)):
        check_not_challenge(text)
    # An HTML parser closes open tags, so a truncated page would parse as a short year.
    if "</html>" not in text.lower():
        raise ResponseFormatError("the page is truncated: it has no closing </html>")
    if not table:
        # A maintenance page has no table, or one with text in it.
        if (tables := LexborHTMLParser(text).css("table")) and not any(
            element.text(strip=True) for element in tables
        ):
            raise EmptyYearError("the page's table is empty", year)
        raise NoPricesError("the page has no table of prices with a `date` column")
    records = list(_extract_records(table, series.column or ""))
    years = {cells["date"][-4:] for cells in records}
    if len(years) == 1 and (page_year := years.pop()).isdigit() and page_year != str(year):
        raise EmptyYearError(f"the site sent the wrong year, {page_year}", year)
    try:
        return parse_records(records, partial(_parse_record, year=year), series)
    except NoPricesError:
        raise EmptyYearError(
            "the year has no prices: its table is empty, or all blanks and zeros", year
        ) from None


# One page serves a metal's cash and 3-month series.
@lru_cache(maxsize=1)
def _extract_price_table(text: str) -> list[list[str]]:
    for table in LexborHTMLParser(text).css("table"):
        rows = [
            [" ".join(cell.text().split()) for cell in row.css("th, td")] for row in table.css("tr")
        ]
        for start, cells in enumerate(rows):
            if _is_header(cells):
                return [cells for cells in rows[start:] if any(cells)]
    return []


def _is_header(cells: list[str]) -> bool:
    return "date" in map(str.casefold, cells)


def _extract_records(table: list[list[str]], column: str) -> Iterator[dict[str, str]]:
    names: list[str] = []
    for cells in table:
        if _is_header(cells):
            names = [cell.casefold() for cell in cells]
            if column.casefold() not in names:
                raise ResponseFormatError(
                    f"the page is another metal's or its columns have changed: it has no "
                    f"{column!r}, only {', '.join(map(repr, cells)):.200}"
                )
        elif len(cells) == len(names):
            record = dict(zip(names, cells, strict=True))
            yield {"date": record["date"], "price": record[column.casefold()]}
        else:
            # With the wrong cell count the price column is unknown, so the record is invalid.
            yield {"date": cells[0]}


def _parse_record(cells: dict[str, str], year: int) -> DatedPrice:
    day, month, row_year = cells["date"].replace(".", " ").split()
    if int(row_year) != year:
        raise ValueError(row_year)
    session = date(year, _MONTH_NUMBERS[month.casefold()], int(day))
    price_text = "0" if cells["price"] in ("", "-") else cells["price"]
    if not _NUMBER.fullmatch(price_text):
        raise ValueError(price_text)
    return session, float(price_text.replace(",", ""))
