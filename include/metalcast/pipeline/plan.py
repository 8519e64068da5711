"""The vintages that a run has to issue for one series, and the predictions that they require."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from metalcast import clock
from metalcast.arrays import compute_fingerprint
from metalcast.domain.editions import Edition
from metalcast.domain.vintages import BACKTEST, HEADLINE, LIVE, VintageMetadata
from metalcast.errors import MetalcastError
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.predictions import Predictions
from metalcast.forecasting.signals import build_market
from metalcast.forecasting.vintage_keys import VintageKeys
from metalcast.forecasting.walk_forward import MIN_PRICE_COUNT, WalkForward
from metalcast.home import Home
from metalcast.models.protocol import Model
from metalcast.pipeline.request import RunRequest
from metalcast.pipeline.warehouse_cache import WarehouseCache
from metalcast.warehouse.stores.forecasts import (
    StoredVintage,
    VintageKey,
    read_latest_vintages,
)
from metalcast.warehouse.stores.headlines import StoredHeadline, read_latest_headline
from metalcast.warehouse.stores.prices import read_prices
from metalcast.warehouse.stores.state import read_state

_MAX_ROUTINE_ORIGINS = 10


class PendingVintage(NamedTuple):
    origin: int
    key: VintageKey
    metadata: VintageMetadata


def _is_dated_in_future(headline: StoredHeadline) -> bool:
    """Whether `headline` was issued under a clock that was ahead.

    If its origin, the date of a real price, is in the future too, the clock is behind now instead.
    """
    edition, today = headline.edition, clock.get_yesterday() + timedelta(days=1)
    evening = headline.evening_date
    is_before_cutoff = (
        edition is not Edition.EVENING and edition.get_cutoff(evening) > clock.get_now()
    )
    return bool(headline.origin_date <= today and (evening > today or is_before_cutoff))


class SeriesPlan:
    """The work of one request for one series, computed from a snapshot of its prices.

    Attributes:
        expected: Every vintage that the request covers, ordered by origin and edition.
        pending: Those that were missing or outdated when the plan was made.
    """

    def __init__(
        self,
        connection: Connection,
        home: Home,
        request: RunRequest,
        models: Mapping[str, Model],
        series_id: str,
    ) -> None:
        self.series, self.request = home.catalog[series_id], request
        self._validated_keys = self._read_validated_keys(connection)
        self.as_of, self._edition = request.as_of, request.edition
        latest = read_latest_headline(connection, series_id)
        last_live = latest if latest and latest.kind == LIVE else None
        self._last_live_date = last_live.origin_date if last_live else date.max
        # Full vintages with an id up to this one are reissued, to correct their `as_of_date`.
        self._last_misdated_id = 0
        if last_live and request.is_live:
            if _is_dated_in_future(last_live):
                self._last_misdated_id = last_live.id
            elif (last_live.evening_date, last_live.edition.number) > (
                self.as_of,
                self._edition.number,
            ):
                # A live run never moves the served headline's cutoff back.
                self.as_of, self._edition = last_live.evening_date, last_live.edition
        market = build_market(home.catalog, series_id, partial(read_prices, connection))
        self.walk = WalkForward(
            PointInTimeSeries(market, np.datetime64(self.as_of)), home.settings, models
        )
        self.cache = WarehouseCache(home.warehouse, series_id)
        self.predictions = Predictions(self.walk, self.cache)
        if not self.walk.origins:
            raise MetalcastError(
                f"{series_id} has {len(self.walk.timeline)} accepted prices up to {self.as_of}, "
                f"too few: a forecast needs {MIN_PRICE_COUNT}. Add history with `metalcast fetch` "
                f"or `metalcast import PATH --series {series_id}`, set `enabled = false` for it in "
                "metalcast.toml, or if it was imported by mistake, run "
                f"`metalcast series remove {series_id}`."
            )
        self._keys = VintageKeys(self.walk, self.predictions.keys)
        self.expected = self._plan_backtest(*request.span) if request.span else self._plan_run()
        self.pending = self.expected
        self.pending = self.list_pending(connection)
        self.list_required_origins = cache(self._compute_required_origins)

    def is_current(self, connection: Connection) -> bool:
        """Whether the validated prices are still those from which the plan was made."""
        return self._read_validated_keys(connection) == self._validated_keys

    def list_pending(self, connection: Connection) -> list[PendingVintage]:
        """Return the vintages of `pending` that are still missing. The others are not rechecked."""
        issued = self.read_stored_vintages(connection, self.pending)
        return [vintage for vintage in self.pending if self.is_missing(vintage, issued)]

    def read_stored_vintages(
        self, connection: Connection, vintages: Sequence[PendingVintage]
    ) -> dict[VintageKey, StoredVintage]:
        """Return the latest stored vintages from the first origin of `vintages` to the last."""
        if not vintages:
            return {}
        first, last = vintages[0].key.origin_date, vintages[-1].key.origin_date
        return read_latest_vintages(connection, self.series.id, first, last)

    def is_missing(
        self, vintage: PendingVintage, issued: Mapping[VintageKey, StoredVintage]
    ) -> bool:
        """Whether `issued` has no up-to-date version of `vintage`."""
        key, metadata, stored = vintage.key, vintage.metadata, issued.get(vintage.key)
        if not metadata.is_full:
            if stored and stored.metadata.inputs_key == metadata.inputs_key:
                return False
            # Only an explicit backtest repeats an origin that has a live vintage.
            return bool(self.request.span) or key._replace(kind=LIVE) not in issued
        if not stored or stored.metadata != metadata or stored.id <= self._last_misdated_id:
            return True
        # The last edition is the one served, so it must have the highest id.
        others = (issued.get(key._replace(edition=edition)) for edition in Edition)
        is_last = key.edition is self.expected[-1].key.edition
        return is_last and any(other and other.id > stored.id for other in others)

    def read_headline_metadata(self, connection: Connection) -> VintageMetadata | None:
        """Return the stored metadata of the run's last headline; None if missing or outdated.

        A headline with missing models counts as issued here, although it stays pending.
        """
        headline = self.expected[-1]
        issued = self.read_stored_vintages(connection, [headline])
        if not (stored := issued.get(headline.key)):
            return None
        metadata = headline.metadata.with_missing_models(stored.metadata.missing_models)
        is_outdated = self.is_missing(headline._replace(metadata=metadata), issued)
        return None if is_outdated else stored.metadata

    def needs_predictions(self) -> bool:
        """Whether any required prediction is not cached. Later editions reuse the evening's."""
        return any(
            self.predictions.list_unpredicted_origins(name, part, self.list_required_origins(name))
            for name, model in self.walk.models.items()
            for part in range(model.parts)
        )

    def is_routine(self) -> bool:
        """Whether at most `_MAX_ROUTINE_ORIGINS` origins are pending, and none needs training."""
        origin_count = len({vintage.origin for vintage in self.pending})
        return origin_count <= _MAX_ROUTINE_ORIGINS and not any(
            self.predictions.find_untrained_quarters(name, part, self.list_required_origins(name))
            for name, model in self.walk.models.items()
            for part in range(model.parts)
        )

    def _compute_required_origins(self, model_name: str) -> list[int]:
        model_origins, headline_origins = (
            {vintage.origin for vintage in self.pending if vintage.key.model == name}
            for name in (model_name, HEADLINE)
        )
        return self.walk.list_required_origins(model_name, model_origins, headline_origins)

    def _read_validated_keys(self, connection: Connection) -> list[str | None]:
        return [
            read_state(connection, series_id).validated_key
            for series_id in (self.series.id, *self.series.signal_ids)
        ]

    def _plan_backtest(self, first: date, last: date) -> list[PendingVintage]:
        walk = self.walk
        origins = walk.list_origins_between(first, last)
        has_new_price = walk.timeline.get_late_moves(self._edition).has_new_price
        expected = [
            vintage
            for origin in origins
            if has_new_price[origin]
            for vintage in self._plan_origin(origin, self._edition)
        ]
        if not expected and (not origins or has_new_price[origins].any()):
            raise MetalcastError(
                f"{self.series.id} has no origin from {first} to {last} with enough history "
                f"for these models. Its origins run from {walk.days[walk.origins[0]]} to "
                f"{walk.days[-1]}; choose dates among the later of those."
            )
        return expected

    def _plan_run(self) -> list[PendingVintage]:
        """Plan backtests of earlier origins, then each edition so far of the latest origin.

        The backtests cover `backtest_origins`, or all origins since the last live run if more.
        """
        walk, latest_origin = self.walk, self.walk.origins[-1]
        covered_count = len(walk.list_origins_between(date.min, self._last_live_date))
        count = max(walk.settings.forecast.backtest_origins, len(walk.origins) - covered_count - 1)
        expected = [
            vintage
            for origin in walk.list_origins_before(latest_origin, count)
            for vintage in self._plan_origin(origin, Edition.EVENING)
        ]
        for edition in list(Edition)[: self._edition.number + 1]:
            if walk.timeline.get_late_moves(edition).has_new_price[latest_origin]:
                expected += self._plan_origin(latest_origin, edition, is_full=True)
        return expected

    def _plan_origin(
        self, origin: int, edition: Edition, is_full: bool = False
    ) -> list[PendingVintage]:
        """Return the requested models' vintages at `origin`, with the headline last."""
        model_keys, headline_key = self._keys.compute_keys(origin, edition)
        kind = LIVE if is_full and self.request.is_live else BACKTEST
        by_model = {name: VintageMetadata(kind, key, is_full) for name, key in model_keys.items()}
        budgets_key = compute_fingerprint(sorted(self.series.budgets.items())) if is_full else ""
        by_model[HEADLINE] = VintageMetadata(kind, headline_key, is_full, budgets_key)
        return [
            PendingVintage(
                origin, VintageKey(self.walk.days[origin], name, kind, edition), metadata
            )
            for name, metadata in by_model.items()
            if name in (self.request.named_models or by_model)
        ]
