"""Selection of the latest headline and of the forecasts to score."""

from datetime import date, datetime, time, timedelta

import pytest

from metalcast.domain.editions import Edition
from metalcast.domain.vintages import BACKTEST, HEADLINE, LIVE, Vintage, VintageMetadata
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.forecasts import add_vintages
from metalcast.warehouse.stores.headlines import read_latest_headline
from metalcast.warehouse.stores.scoring_inputs import CACHE_KIND, read_scoring_inputs
from tests.support.homes import HomeDriver

MONDAY, TUESDAY, WEDNESDAY = (date(2024, 7, day) for day in (1, 2, 3))
EVENING, EARLY, MORNING = Edition


def add_headline(connection, origin_date, edition=EVENING, kind=LIVE, forecast=100.0):
    as_of_date = origin_date + timedelta(edition.days_after)
    row = {"horizon": 1, "target_date": origin_date + timedelta(1), "is_late": False}
    vintage = Vintage(
        model=HEADLINE,
        edition=edition,
        origin_date=origin_date,
        origin_price=100.0,
        as_of_date=as_of_date,
        newest_price_at=datetime.combine(as_of_date, time(4)),
        quote=None,
        forecasts=[row | {"forecast": forecast}],
    )
    metadata = VintageMetadata(kind, "key", is_full=kind == LIVE)
    add_vintages(connection, "lme_zinc", [(vintage, metadata)], "run")


def read_current_forecasts(connection, update_cache=True):
    daily = read_scoring_inputs(connection, "lme_zinc", update_cache=update_cache).daily
    return daily["forecast"][daily["is_current"]].tolist()


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    warehouse = HomeDriver(tmp_path_factory.mktemp("home")).opened.warehouse
    with warehouse.begin_write() as connection:
        for origin_date in (MONDAY, TUESDAY):
            for edition in Edition:
                add_headline(connection, origin_date, edition)
        add_headline(connection, WEDNESDAY, kind=BACKTEST)
    return warehouse


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, (TUESDAY, MORNING)),
        ({"max_origin": WEDNESDAY}, (WEDNESDAY, EVENING)),
        ({"max_origin": MONDAY}, (MONDAY, MORNING)),
        ({"max_origin": MONDAY, "edition": EARLY}, (MONDAY, EARLY)),
        ({"as_of": TUESDAY}, (TUESDAY, EVENING)),
        ({"as_of": TUESDAY, "edition": EARLY}, (TUESDAY, EARLY)),
        ({"as_of": WEDNESDAY}, (WEDNESDAY, EVENING)),
        ({"as_of": WEDNESDAY, "edition": MORNING}, (TUESDAY, MORNING)),
        ({"as_of": MONDAY - timedelta(1)}, None),
    ],
    ids=str,
)
def test_latest_headline_respects_limits(warehouse, limits, expected):
    with warehouse.begin_read() as connection:
        headline = read_latest_headline(connection, "lme_zinc", **limits)
    assert (headline and (headline.origin_date, headline.edition)) == expected


def test_cached_scoring_inputs_follow_added_withdrawn_and_restored_vintages(any_home):
    with any_home.opened.warehouse.begin_write() as connection:
        add_headline(connection, date(2024, 3, 28), forecast=1.0)
        add_headline(connection, MONDAY, forecast=2.0)
        assert read_current_forecasts(connection) == [1, 2]
        add_headline(connection, date(2024, 3, 28), MORNING, forecast=3.0)
        assert read_current_forecasts(connection, update_cache=False) == [3, 2]
        for withdrawn_id, expected in ((3, [1, 2]), (1, [3, 2]), (2, [3]), (0, [3, 2])):
            is_withdrawn = tables.vintages.c.id == withdrawn_id
            connection.execute(tables.vintages.update().values(is_withdrawn=is_withdrawn))
            assert read_current_forecasts(connection) == expected
    assert any_home.count_cache_entries() == {CACHE_KIND: 2}


def test_unchanged_quarter_is_read_from_cache(home):
    with home.opened.warehouse.begin_write() as connection:
        add_headline(connection, date(2024, 3, 28), forecast=1.0)
        read_current_forecasts(connection)
        connection.execute(tables.forecasts.delete())
        add_headline(connection, MONDAY, forecast=2.0)
        assert read_current_forecasts(connection) == [1, 2]
