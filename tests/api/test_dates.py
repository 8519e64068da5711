"""The API, `import` and the file source read and reject the same dates."""

import io
import re
from datetime import date
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import time_machine

import metalcast
from tests.support.homes import SMALL_SETTINGS, write_prices

DAYS = pd.bdate_range("2023-09-01", "2024-06-28")
PRICES = pd.Series(
    9000 * np.exp(np.random.default_rng(1).normal(0, 0.004, len(DAYS)).cumsum()), DAYS
)
SEVEN_DAY_PRICES = PRICES.set_axis(pd.date_range(end=DAYS[-1], periods=len(DAYS)))
SWAPPED_DAYS = pd.to_datetime(DAYS.strftime("%d/%m/%Y"), format="mixed")


def shift_rows(rows, **offset):
    """Return `PRICES` with the dates of `rows`, a slice, moved by `offset`."""
    days = list(DAYS)
    days[rows] = [day + pd.DateOffset(**offset) for day in days[rows]]
    return PRICES.set_axis(days)


INVALID_DATES = {
    "swapped": (PRICES.set_axis(SWAPPED_DAYS), "scrambled"),
    "swapped and sorted": (PRICES.set_axis(SWAPPED_DAYS).sort_index(), "scrambled"),
    "swapped months": (
        PRICES[:24].set_axis([date(y, 1, m) for y in (2022, 2023) for m in range(1, 13)]),
        "scrambled",
    ),
    "last row a year late": (shift_rows(slice(-1, None), years=1), "2025-06-28.* mistyped"),
    "last row ten years early": (shift_rows(slice(-1, None), years=-10), "2014-06-28.* mistyped"),
    "first row a year late": (shift_rows(slice(1), years=1), "2024-09-01.* mistyped"),
    "a year late and sorted": (shift_rows(slice(50, 51), years=1).sort_index(), "mistyped"),
    "a month a year late": (shift_rows(slice(-20, None), years=1), "mistyped"),
    "future": (shift_rows(slice(-1, None), years=60, months=1), "2084-07-28.* future"),
    "week a day early": (PRICES.shift(-1, freq="D"), "dated a day early"),
    "week a day late": (PRICES.shift(1, freq="D"), "dated a day late"),
}
for_invalid_dates = pytest.mark.parametrize(
    ("series", "cause"), INVALID_DATES.values(), ids=INVALID_DATES
)


class InputRecorder(metalcast.Model):
    values_by_origin: ClassVar[dict] = {}

    def predict(self, fit, history):
        self.values_by_origin[history.dates[-1].item()] = history.inputs["value"][-1]
        return metalcast.Estimate(0.0)


def forecast(prices=PRICES, settings=None, **arguments):
    settings = SMALL_SETTINGS | (settings or {})
    return metalcast.forecast(prices, models=["no_change"], settings=settings, **arguments)


def find_first_origin_that_sees(values, value):
    InputRecorder.values_by_origin.clear()
    arguments = {"models": [InputRecorder], "inputs": {"value": values}, "settings": SMALL_SETTINGS}
    metalcast.backtest(PRICES, "2024-04-01", "2024-06-10", **arguments)
    return min(day for day, seen in InputRecorder.values_by_origin.items() if seen == value)


def apply_remedy(series, error, index=0):
    """Evaluate an expression that the error's message offers."""
    return eval(re.findall(r"`(series\..+?)`", str(error))[index], {"series": series})


@for_invalid_dates
@pytest.mark.parametrize("argument", ["prices", "close", "against", "inputs"])
def test_api_rejects_invalid_dates_in_any_argument(series, cause, argument):
    arguments = {"prices": PRICES, "close": PRICES}
    arguments[argument] = {"stocks": series} if argument == "inputs" else series
    with pytest.raises(metalcast.MetalcastError, match=f"`{argument}.*{cause}"):
        forecast(**arguments)


@for_invalid_dates
def test_import_and_file_source_reject_invalid_dates(home, series, cause):
    path = write_prices(home.directory / "cobalt.csv", series.items())
    assert re.search(cause, home.run_cli("import", path, code=1).err)
    home.configure("series.cobalt", source="file", path=path.name)
    assert re.search(cause, home.run_cli("fetch", "--series", "cobalt", code=1).err)
    assert home.read_view("prices") == []


def test_prices_resuming_after_gap_are_accepted():
    with time_machine.travel("2024-06-29T06:00:00+00:00"):
        rows = forecast(pd.concat([PRICES[:-60], PRICES[-2:]]))
    assert rows["origin_date"].max() == DAYS[-1]


@pytest.mark.parametrize(
    "prices",
    [
        PRICES.tz_localize("Europe/London").tz_convert("UTC"),
        PRICES.tz_localize("Asia/Shanghai").tz_convert("UTC"),
        PRICES.shift(17, freq="h").tz_localize("America/New_York").tz_convert("Asia/Tokyo"),
        pd.read_csv(
            io.StringIO(PRICES.tz_localize("America/New_York").to_csv()),
            index_col=0,
            parse_dates=True,
        )["0"].rename(None),
        PRICES.to_period("D"),
        PRICES.sample(frac=1, random_state=0),
    ],
    ids=["London as UTC", "Shanghai as UTC", "Tokyo", "mixed offsets", "periods", "shuffled"],
)
def test_any_index_of_same_trading_days_gives_same_forecast(prices):
    pd.testing.assert_frame_equal(forecast(prices), forecast())


def test_seven_day_series_is_forecast_for_weekends_unless_calendar_is_given():
    assert forecast(SEVEN_DAY_PRICES)["target_date"].min() == pd.Timestamp("2024-06-29")
    rows = forecast(SEVEN_DAY_PRICES, calendar="weekdays")
    assert rows["target_date"].min() == pd.Timestamp("2024-07-01")


def test_seven_day_import_sets_calendar_of_configured_series(home):
    home.configure("series.cobalt", unit="lb")
    home.run_cli("import", write_prices(home.directory / "cobalt.csv", SEVEN_DAY_PRICES.items()))
    assert home.opened.catalog["cobalt"].calendar == "daily"


@time_machine.travel("2024-06-28T10:00:00+01:00")
def test_price_of_unfinished_session_is_dropped():
    with pytest.warns(UserWarning, match="`prices` is left out.*17:00 Europe/London"):
        rows = forecast()
    pd.testing.assert_frame_equal(rows, forecast(PRICES[:-1]))


@time_machine.travel("2024-06-28T18:00:00+01:00")
def test_close_of_unfinished_session_is_dropped():
    close = PRICES * np.exp(np.random.default_rng(2).normal(0, 0.002, len(DAYS)))
    with pytest.warns(UserWarning, match="`close` is left out"):
        rows = forecast(close=close)
    pd.testing.assert_frame_equal(rows, forecast(close=close[:-1]))


@time_machine.travel("2024-06-28T10:00:00+01:00")
def test_todays_price_is_kept_after_fixing_time():
    fixing = {"fixing_time": "15:30", "timezone": "Asia/Shanghai"}
    assert forecast(settings={"series": {"prices": fixing}})["origin_date"].max() == DAYS[-1]


@pytest.mark.parametrize(
    "series_settings",
    [{"prices": {"role": "input"}}, {"close": {}}, {"prices": 3}, {"prices": {"timezone": "X"}}, 3],
)
def test_invalid_series_settings_are_rejected(series_settings):
    with pytest.raises(metalcast.MetalcastError, match=r"settings.*series"):
        forecast(settings={"series": series_settings})


@pytest.mark.parametrize(
    ("index", "expected_origin"),
    [
        (pd.period_range(end="2024-05", periods=3, freq="M"), date(2024, 5, 31)),
        (["2024-02", "2024-03", "2024-04"], date(2024, 4, 30)),
        (pd.period_range(end="2024-05-08", periods=20, freq="W"), date(2024, 5, 10)),
        (pd.date_range(end="2024-05-12", periods=20, freq="W"), date(2024, 5, 10)),
        (
            pd.date_range(end="2024-05-08 21:00", periods=20, freq="7D", tz="America/New_York"),
            date(2024, 5, 9),
        ),
    ],
    ids=["months", "month names", "weeks", "Sundays", "after midnight in London"],
)
def test_input_is_first_visible_at_origin_when_known(index, expected_origin):
    """Friday's origin sees the weekend, as its forecast is for Monday."""
    values = pd.Series(range(len(index)), index)
    assert find_first_origin_that_sees(values, len(index) - 1) == expected_origin


@time_machine.travel("2024-06-29T06:00:00+00:00")
def test_unfinished_period_is_dropped():
    values = pd.Series([1, 2], pd.period_range("2023", "2024", freq="Y"))
    with pytest.warns(UserWarning, match="is left out"):
        find_first_origin_that_sees(values, 1)
    assert set(InputRecorder.values_by_origin.values()) == {1}


def test_remedy_for_month_start_dates_removes_look_ahead():
    means = PRICES.resample("MS").mean()
    with pytest.warns(UserWarning, match="first day of each month") as caught:
        forecast(inputs={"value": means})
    corrected = apply_remedy(means, caught[0].message)
    assert find_first_origin_that_sees(corrected, means["2024-05-01"]) == date(2024, 5, 31)


@pytest.mark.parametrize(
    ("prices", "remedy_index", "expected"),
    [
        (PRICES.shift(-1, freq="D"), 0, PRICES),
        (PRICES.shift(1, freq="D"), 1, PRICES),
        (SEVEN_DAY_PRICES.shift(22, freq="h"), 0, SEVEN_DAY_PRICES),
        (SEVEN_DAY_PRICES.shift(-2, freq="h"), 1, SEVEN_DAY_PRICES),
    ],
    ids=["day early", "day late", "closing time", "opening time"],
)
def test_expression_in_error_message_corrects_dates(prices, remedy_index, expected):
    with pytest.raises(metalcast.MetalcastError) as raised:
        forecast(prices)
    corrected = apply_remedy(prices, raised.value, remedy_index)
    pd.testing.assert_frame_equal(forecast(corrected), forecast(expected))


def test_format_in_error_message_parses_swapped_dates():
    with pytest.raises(metalcast.MetalcastError) as raised:
        forecast(PRICES.set_axis(SWAPPED_DAYS))
    expression = re.search(r"`(pd\..+?)`", str(raised.value))[1]
    assert eval(expression, {"pd": pd, "dates": DAYS.strftime("%d/%m/%Y")}).equals(DAYS)
