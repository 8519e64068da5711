"""Sample prices and helpers for the file reader's tests."""

from datetime import date, timedelta

import pytest

FIRST, SECOND = date(2024, 1, 15), date(2024, 1, 16)
ROWS = [(FIRST, 1234.5), (SECOND, 1240.0)]
PLAIN = "2024-01-15,1234.5\n2024-01-16,1240\n"


def parametrize_cases(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


def list_weekdays(count, start=date(2023, 1, 2)):
    days = (start + timedelta(i) for i in range(2 * count + 2))
    return [day for day in days if day.weekday() < 5][:count]


def render_csv(days):
    return "date,price\n" + "".join(f"{day},{100 + i}.5\n" for i, day in enumerate(days))


def swap_day_and_month(day):
    return day if day.day > 12 else date(day.year, day.day, day.month)
