"""Fetching feeds from the loopback sites, without a home."""

from contextlib import contextmanager
from datetime import UTC, date, datetime, time

from metalcast.domain.catalog import Series
from metalcast.settings import FetchSettings
from metalcast.sources.feeds.fetch import fetch_feed
from metalcast.sources.feeds.request import FetchedPrices, FetchFailure
from tests.support.price_sites import CATALOG, PriceSites

NOW = datetime(2031, 3, 5, 5, 30, tzinfo=UTC)
DAYS = [date(year, month, 3) for year in (2029, 2030, 2031) for month in (1, 2, 3)]
QUOTE_DAYS = [date(2031, 2, 3), date(2031, 3, 3), date(2031, 3, 4)]
_ENTRIES = {
    **{
        key: entry
        for key, entry in CATALOG.items()
        if entry["source"] in ("westmetall", "sina", "sge")
    },
    **{
        f"{name}_{at:%H%M}": {"source": "sina_quotes", "symbol": symbol, "fixing_time": at}
        for name, symbol in (("lme_zinc", "ZSD"), ("gold_spot", "XAU"))
        for at in (time(5), time(9))
    },
    **{
        f"ecb_{currency.lower()}": {"source": "ecb", "symbol": currency, "fixing_time": time(15)}
        for currency in ("USD", "JPY")
    },
}
SERIES = {key: Series(**{"id": key, "name": key, **entry}) for key, entry in _ENTRIES.items()}


@contextmanager
def serve_filled_sites(tls=None):
    """Serve the sites as of `NOW`, with a few prices for every series."""
    with PriceSites(tls) as sites:
        sites.now = lambda: NOW
        for number, series in enumerate(SERIES.values(), 1):
            days = QUOTE_DAYS if series.source == "sina_quotes" else DAYS
            sites.prices[series.id] = {day: 900.25 * number + n for n, day in enumerate(days)}
        yield sites


def list_source_ids(source):
    return [series.id for series in SERIES.values() if series.source == source]


def start_fetch(
    url,
    source,
    ids=None,
    *,
    complete_years=None,
    now=NOW,
    stored_dates=None,
    calendars=None,
    **settings,
):
    """`ids` may contain `Series` objects as well as ids."""
    settings = FetchSettings(**{"interval": 0, "first_year": 2029, **settings})
    series = [
        SERIES[key] if isinstance(key, str) else key for key in ids or list_source_ids(source)
    ]
    return fetch_feed(
        source, series, complete_years or {}, url, settings, now, stored_dates, calendars
    )


def fetch_all(*arguments, **options):
    return list(start_fetch(*arguments, **options))


def collect_failures(results):
    return [result for result in results if isinstance(result, FetchFailure)]


def collect_prices(results):
    prices = {}
    for result in results:
        if isinstance(result, FetchedPrices):
            prices.setdefault(result.series_id, {}).update(result.rows)
    return prices
