"""Parse a price column under one decimal mark."""

import math
import re
from contextlib import suppress
from itertools import takewhile
from typing import Literal

from babel.numbers import list_currencies, parse_decimal

from metalcast.sources.files.cells import (
    MAX_VALUE_LENGTH,
    Cell,
    CellRow,
    join_truncated,
    quote_cell,
    to_text,
)
from metalcast.sources.files.errors import ReadError

DecimalMark = Literal[".", ","]
# The locales whose digit grouping is accepted with each decimal mark.
_LOCALES: dict[DecimalMark, list[str]] = {".": ["en", "en_IN"], ",": ["de"]}

# Encoding detection may decode an isolated £ as Ł.
_CURRENCY = rf"[a-z]{{0,2}}[$£Ł¥￥₠-₿]|rmb|rp|rs\.?|kr\.?|zł|美?元|円|{'|'.join(list_currencies())}"
_AMOUNT = re.compile(
    rf"\+?(?P<sign>-?)(?P<prefix>(?=\D)(?:{_CURRENCY})|) ?(?P<digits>-?[.,]?\d(?:[\d.,' ]*\d)?"
    rf"(?:e[-+]?\d{{1,3}})?)(?:[.,]-*)? ?(?P<suffix>(?:|{_CURRENCY})(?: ?(?:/|per) ?[^\W\d]+)?)",
    re.IGNORECASE,
)
# No-break and thin spaces, the curly apostrophe, the minus sign and full-width punctuation.
_TO_ASCII = str.maketrans("\xa0\u202f\u2009\u2019\u2212\uff0e\uff0c", "   '-.,")


def is_placeholder(cell: Cell) -> bool:
    """Return whether `cell` marks a missing value: text without digits, or an error like #N/A."""
    return isinstance(cell, str) and (cell.startswith("#") or not any(map(str.isdecimal, cell)))


def is_number(cell: Cell) -> bool:
    return any(math.isfinite(_parse_number(cell, mark)) for mark in _LOCALES)


def parse_price_column(
    rows: list[CellRow], column: int, requested_mark: DecimalMark | None
) -> list[float]:
    """Return the price of each row, under `requested_mark` or else the only mark that fits."""
    cells = [row.get_cell(column) for row in rows]
    # Each list ends before the first cell that is invalid under its mark.
    prices_by_mark = {
        mark: list(takewhile(math.isfinite, (_parse_number(cell, mark) for cell in cells)))
        for mark in ([requested_mark] if requested_mark else _LOCALES)
    }
    best_mark = max(prices_by_mark, key=lambda mark: len(prices_by_mark[mark]))
    prices = prices_by_mark.pop(best_mark)
    if (index := len(prices)) < len(rows):
        qualifier = f" with {best_mark!r} as the decimal mark" if is_number(cells[index]) else ""
        raise rows[index].build_cell_error(column, f"is not a price{qualifier}")
    other_prices = next(iter(prices_by_mark.values()), [])
    if len(other_prices) == len(prices) and other_prices != prices:
        index = next(i for i, price in enumerate(prices) if price != other_prices[i])
        raise ReadError(
            f"the decimal mark is ambiguous: {quote_cell(cells[index])} on line "
            f"{rows[index].line_number} is {prices[index]:.15g} with --decimal . and "
            f"{other_prices[index]:.15g} with --decimal , so give one.",
            "--decimal",
        )
    line_by_unit = {
        unit: row.line_number for row in rows if (unit := _split_amount(row.get_cell(column))[1])
    }
    if len(line_by_unit) > 1:
        examples = join_truncated(f"{unit} on line {line}" for unit, line in line_by_unit.items())
        raise ReadError(f"the prices mix currencies or units ({examples}). Keep one per file.")
    return prices


def _split_amount(cell: Cell) -> tuple[str, str]:
    """Return the signed digits and the currency or unit. Both are empty if `cell` is no amount."""
    text = to_text(cell).upper().translate(_TO_ASCII)
    if len(text) > MAX_VALUE_LENGTH or not (match := _AMOUNT.fullmatch(text)):
        return "", ""
    return match["sign"] + match["digits"], (match["prefix"] + match["suffix"]).replace(" ", "")


def _parse_number(cell: Cell, mark: DecimalMark) -> float:
    """Return NaN unless `cell` is a number with valid digit grouping under the decimal `mark`."""
    if isinstance(cell, float) or (mark == "." and cell.replace(".", "", 1).isdecimal()):
        return float(cell)
    digits = re.sub("[ ']", "," if mark == "." else ".", _split_amount(cell)[0])
    for locale in _LOCALES[mark] if digits else ():
        with suppress(ValueError, ArithmeticError):
            return float(parse_decimal(digits, locale, strict=True))
    return math.nan
