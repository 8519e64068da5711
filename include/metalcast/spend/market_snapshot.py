"""Prices, rates and simulations as of stored headlines, read in one warehouse transaction."""

from dataclasses import replace
from datetime import date
from functools import cache, partial

import numpy as np
from sqlalchemy import Connection

from metalcast.arrays import Floats
from metalcast.domain.calendars import build_calendar
from metalcast.domain.catalog import Series
from metalcast.domain.editions import Edition
from metalcast.domain.exchange_rates import RATE_ENTRIES
from metalcast.domain.horizons import HORIZONS
from metalcast.domain.periods import get_month_start, to_month_number
from metalcast.domain.prices import Prices
from metalcast.forecasting.fixings import Fixings, build_fixings
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.signals import Market, build_market
from metalcast.forecasting.simulation import PathSimulation, build_path_simulation
from metalcast.forecasting.walk_forward import MIN_PRICE_COUNT
from metalcast.home import Home
from metalcast.spend.monthly_averages import MonthlyAverages
from metalcast.spend.risk import RiskFactor
from metalcast.warehouse.stores import headlines
from metalcast.warehouse.stores.headlines import StoredHeadline
from metalcast.warehouse.stores.prices import read_prices


class MarketSnapshot:
    """Reads and caches the inputs of spend. Prices held after `as_of` do not widen any range.

    A `last_month` parameter is the number of the last month that a simulation must cover.
    """

    def __init__(self, connection: Connection, home: Home, as_of: date = date.max) -> None:
        self.connection, self.home, self._as_of = connection, home, as_of
        self._read_prices = cache(partial(read_prices, connection))
        self._read_past_months = cache(partial(headlines.read_past_months, connection))
        self._monthly_cache: dict[tuple[int, range], MonthlyAverages] = {}

    def read_headlines(self, as_of: date | None = None) -> dict[str, StoredHeadline]:
        """Return each forecast series' latest headline, or with `as_of` the latest on that day."""
        return {
            series_id: headline
            for series_id in self.home.catalog.list_forecast_ids()
            if (headline := headlines.read_latest_headline(self.connection, series_id, as_of=as_of))
        }

    def build_fixings(self, series_id: str, headline: StoredHeadline | None) -> Fixings | None:
        """Return the fixings known to `headline`, or all without one; None if there is no price."""
        market = build_market(self.home.catalog, series_id, self._read_prices)
        if not headline:
            return build_fixings(market) if len(market.prices.dates) else None
        origin = np.datetime64(headline.origin_date)
        if not (market.prices.known_from <= origin).any():
            return None
        held_until = max(headline.origin_date, min(headline.evening_date, self._as_of))
        return build_fixings(market, origin, np.datetime64(held_until))

    def build_simulation(
        self, headline: StoredHeadline, last_month: int | None = None
    ) -> PathSimulation | None:
        """Simulate the paths of `headline` again; return None if its price history was removed."""
        market = build_market(self.home.catalog, headline.series_id, self._read_prices)
        series = PointInTimeSeries(market, np.datetime64(headline.evening_date))
        origin_index = int(series.dates.searchsorted(np.datetime64(headline.origin_date)))
        forecasts = headlines.read_point_forecasts(self.connection, headline.id)
        stored_returns = np.log(np.array(list(forecasts.values())) / headline.origin_price)
        # A backtest stores only the key horizons.
        log_returns = np.interp(np.log(HORIZONS), np.log(list(forecasts)), stored_returns)
        return self._simulate(series, origin_index, log_returns, headline.edition, last_month)

    def read_monthly_averages(
        self, headline: StoredHeadline | None, months: range
    ) -> MonthlyAverages:
        if not headline:
            return MonthlyAverages.create_unknown(months)
        if (key := (headline.id, months)) not in self._monthly_cache:
            self._monthly_cache[key] = MonthlyAverages.from_headline(
                months,
                self._read_past_months(headline.series_id, get_month_start(months.start)),
                headlines.read_open_months(self.connection, headline.id),
                headline.origin_price,
                headlines.read_late_move(self.connection, headline),
            )
        return self._monthly_cache[key]

    def build_series_factor(
        self, headline: StoredHeadline | None, months: range, last_month: int
    ) -> RiskFactor:
        if not (headline and (simulation := self.build_simulation(headline, last_month))):
            return RiskFactor(MonthlyAverages.create_unknown(months))
        monthly = self.read_monthly_averages(headline, months)
        if fixings := self.build_fixings(headline.series_id, headline):
            # Stored months reflect all current prices; fewer may have been final at the cutoff.
            unknown_months = [to_month_number(day) for day in fixings.unknown_dates.tolist()]
            monthly = replace(monthly, is_final=monthly.is_final & ~np.isin(months, unknown_months))
        return RiskFactor(monthly, fixings, simulation)

    def compute_monthly_rates(self, rate_id: str, day: date, months: range) -> MonthlyAverages:
        """Return the monthly averages of `rate_id` as known on `day`, with a flat forecast."""
        market = self._build_rate_market(rate_id, day)
        if len(market.prices.dates) < MIN_PRICE_COUNT:
            return MonthlyAverages.create_unknown(months)
        return MonthlyAverages.from_flat_forecast(months, build_fixings(market), market.calendar)

    def build_rate_factor(
        self, rate_id: str, day: date, months: range, last_month: int
    ) -> RiskFactor:
        market = self._build_rate_market(rate_id, day)
        series = PointInTimeSeries(market, np.datetime64(day))
        simulation = self._simulate(
            series, len(series) - 1, np.zeros(len(HORIZONS)), Edition.EVENING, last_month
        )
        if not simulation:
            return RiskFactor(MonthlyAverages.create_unknown(months))
        return RiskFactor(
            self.compute_monthly_rates(rate_id, day, months), build_fixings(market), simulation
        )

    def _build_rate_market(self, rate_id: str, day: date) -> Market:
        catalog = self.home.catalog
        # Earlier settings may need a rate that the catalog no longer has.
        series = catalog.series.get(rate_id) or Series(id=rate_id, **RATE_ENTRIES[rate_id])
        prices = self._read_prices(rate_id) if series.enabled else Prices.create_empty()
        calendar = build_calendar(catalog.calendars[series.calendar])
        return Market(series, calendar, prices.filter_known_on(np.datetime64(day)))

    def _simulate(
        self,
        series: PointInTimeSeries,
        origin_index: int,
        log_returns: Floats,
        edition: Edition,
        last_month: int | None,
    ) -> PathSimulation | None:
        """Simulate paths around `log_returns`, [horizons]; return None with too few prices."""
        if not MIN_PRICE_COUNT - 1 <= origin_index < len(series):
            return None
        next_session = series.calendar.get_next_sessions(series.dates[origin_index]).item()
        months_ahead = [] if last_month is None else [last_month - to_month_number(next_session)]
        path_count = self.home.settings.forecast.paths
        return build_path_simulation(
            series, origin_index, log_returns, path_count, edition, *months_ahead
        )
