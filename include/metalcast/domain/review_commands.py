"""The `metalcast prices` command lines that pages, alerts and errors print."""

from datetime import date
from math import isfinite

from metalcast.domain.catalog import Series
from metalcast.domain.observations import Decision


def format_price_argument(price: float) -> str:
    """Return the shortest text that parses back to exactly `price`."""
    return repr(float(price)).removesuffix(".0")


def is_valid_price(series: Series, price: float) -> bool:
    return isfinite(price) and (price > 0 or series.role == "input")


def build_decision_command(decision: Decision, series_id: str, day: date, price: float) -> str:
    """Always name `price`, so that the command is unaffected by the date's other prices."""
    option = "" if decision == "correct" else "--price "
    return f"metalcast prices {decision} {series_id} {day} {option}{format_price_argument(price)}"


def build_correct_command(series_id: str, day: date) -> str:
    """The user replaces the `PRICE` placeholder."""
    return f"metalcast prices correct {series_id} {day} PRICE"


def build_review_commands(series: Series, day: date, price: float) -> list[str]:
    """Return the commands that resolve one held price: accept (if valid), reject and correct."""
    accept = build_decision_command("accept", series.id, day, price)
    return [
        *([accept] if is_valid_price(series, price) else []),
        build_decision_command("reject", series.id, day, price),
        build_correct_command(series.id, day),
    ]
