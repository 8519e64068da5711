"""The sessions in `bi_calendar`, and the fixing times in `bi_series`."""

from datetime import date

from metalcast import clock
from tests.support.homes import list_sessions, make_metal_prices

FIRST_DATE, CLOSED_DATE = date(2024, 5, 1), date(2024, 6, 5)


def read_session_dates(home):
    return [row["session_date"] for row in home.read_view("calendar", series_id="lme_zinc")]


def test_calendar_spans_first_price_to_five_years_ahead(any_home):
    any_home.configure("series.lme_zinc", disruptions=[str(CLOSED_DATE)])
    any_home.load(make_metal_prices(first=FIRST_DATE))
    rows = any_home.read_view("calendar", series_id="lme_zinc")
    last_date = rows[-1]["session_date"]
    assert [row["session_date"] for row in rows] == list_sessions(FIRST_DATE, last_date)
    assert last_date.year == clock.get_now().year + 5
    assert [row["session_date"] for row in rows if row["is_disrupted"]] == [CLOSED_DATE]
    [series] = any_home.read_view("series", series_id="gold_shanghai")
    columns = [series[name] for name in ("calendar", "fixing_time", "timezone", "is_enabled")]
    assert columns == ["shanghai", "15:30:00", "Asia/Shanghai", True]


def test_calendar_follows_settings_and_is_restored_after_disuse(any_home):
    any_home.load(make_metal_prices(first=FIRST_DATE))
    lme_dates = read_session_dates(any_home)
    any_home.configure("calendars.lme", closed=[str(CLOSED_DATE)])
    assert CLOSED_DATE in lme_dates
    assert read_session_dates(any_home) == [day for day in lme_dates if day != CLOSED_DATE]

    any_home.configure("calendars.custom", closed=[str(CLOSED_DATE)])
    any_home.configure("series.lme_zinc", calendar="custom")
    custom_dates = read_session_dates(any_home)
    assert set(custom_dates) - set(lme_dates)
    any_home.configure("series.lme_zinc", calendar="weekdays")
    assert read_session_dates(any_home) == sorted([*custom_dates, CLOSED_DATE])
    any_home.configure("series.lme_zinc", calendar="custom")
    assert read_session_dates(any_home) == custom_dates
