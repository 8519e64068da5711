"""Stage: validate every series whose observations, reference series or rules have changed."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from itertools import batched
from operator import attrgetter

import numpy as np
from sqlalchemy import Connection

from metalcast.arrays import compute_fingerprint
from metalcast.domain.catalog import Catalog
from metalcast.domain.observations import Observation, ValidationResult
from metalcast.domain.prices import Prices
from metalcast.fingerprints import fingerprint_code
from metalcast.home import Home
from metalcast.pipeline.validation_results import store_validation_results
from metalcast.progress import ProgressTracker, skip_tracking
from metalcast.quality.input_suite import apply_input_suite
from metalcast.quality.validator import PriceValidator, get_validation_order, list_prerequisites
from metalcast.warehouse.stores.deliveries import read_observations_since
from metalcast.warehouse.stores.prices import read_prices
from metalcast.warehouse.stores.state import read_states, update_state

log = logging.getLogger(__name__)

# An incremental pass starts `_WARM_UP` before the first changed date, must reproduce the stored
# results from `_COMPARISON` to `_REWRITE` before it, and replaces the later ones. No rule looks
# back further than these allow.
_REWRITE, _COMPARISON, _WARM_UP = (timedelta(days) for days in (70, 240, 640))
_MIN_COMPARED_PRICE_COUNT = 100
# Bounds the number of observations in memory.
_MAX_SERIES_PER_BATCH = 64


def validate_prices(home: Home, track: ProgressTracker = skip_tracking) -> None:
    """Validate without the write lock, and restart if a delivery is stored concurrently."""
    with home.warehouse.reuse_connections():
        while not _ValidationPass(home).validate_pending_series(track):
            log.info("Restarting validation, because a delivery was stored during it")


def compute_evidence_keys(catalog: Catalog, values: Mapping[str, object]) -> dict[str, str]:
    """Fingerprint, per series in validation order, the `values` of all series that it reads."""
    keys: dict[str, str] = {}
    for series_id in get_validation_order(catalog):
        keys[series_id] = compute_fingerprint(
            *(values[name] for name in (series_id, *catalog.list_reference_ids(series_id))),
            *(keys[name] for name in list_prerequisites(catalog, series_id)),
        )
    return keys


def compute_rule_keys(catalog: Catalog) -> dict[str, str]:
    """Fingerprint, per series, the code and settings that its validation results depend on."""
    code_key = fingerprint_code("pipeline.stages.validate", libraries=("holidays",))
    series_keys = {
        name: compute_fingerprint(
            code_key,
            series,
            catalog.calendars[series.calendar],
            sorted(catalog.get_disruptions(name)),
        )
        for name, series in catalog.series.items()
    }
    return compute_evidence_keys(catalog, series_keys)


class _ValidationPass:
    def __init__(self, home: Home) -> None:
        self._home, self._catalog = home, home.catalog
        self._states, self._rule_keys = self._read(read_states), compute_rule_keys(home.catalog)
        self._changed_from: dict[str, date] = {
            series_id: state.unjudged_from or date.max for series_id, state in self._states.items()
        }
        # The output of the input suite, and the date from which it is complete, by series id.
        self._observations: dict[str, list[Observation]] = {}
        self._loaded_from: dict[str, date] = {}

    def validate_pending_series(self, track: ProgressTracker) -> bool:
        """Return False, leaving the rest pending, if a delivery was stored since the pass began."""
        states = self._states
        keys = compute_evidence_keys(
            self._catalog,
            {name: (key, states[name].revision) for name, key in self._rule_keys.items()},
        )
        pending = [
            n for n, key in keys.items() if states[n].revision and states[n].validated_key != key
        ]
        batches = {ids[0]: ids for ids in batched(pending, _MAX_SERIES_PER_BATCH, strict=False)}
        for series_id in track(pending, "Validating", len(pending)):
            if batch := batches.get(series_id):
                self._observations, self._loaded_from = {}, {}
                self._load_observations({name: self._find_start_date(name) for name in batch})
            results, first_date = self._validate_changes(series_id)
            with self._home.warehouse.begin_write() as connection:
                if not self._is_current(connection):
                    return False
                changed_from = store_validation_results(
                    connection, self._home, self._catalog[series_id], results, first_date
                )
                # Stored until the pass ends, since later series read this one's results.
                self._changed_from[series_id] = min(
                    self._changed_from[series_id], changed_from or date.max
                )
                update_state(
                    connection,
                    series_id,
                    validated_key=keys[series_id],
                    rules_key=self._rule_keys[series_id],
                    unjudged_from=self._changed_from[series_id],
                )
            log.info("%s: %d prices validated", series_id, len(results))
        if finished := [name for name in keys if name in pending or states[name].unjudged_from]:
            with self._home.warehouse.begin_write() as connection:
                if not self._is_current(connection):
                    return False
                for series_id in finished:
                    update_state(connection, series_id, unjudged_from=None)
        return True

    def _read[Result](self, reader: Callable[..., Result], *arguments: object) -> Result:
        with self._home.warehouse.begin_read() as connection:
            return reader(connection, *arguments)

    def _is_current(self, connection: Connection) -> bool:
        current = read_states(connection)
        return all(
            series_id in current and current[series_id].revision == state.revision
            for series_id, state in self._states.items()
        )

    def _find_start_date(self, series_id: str) -> date:
        """Return the date from which an incremental pass reads, or `date.min` for a full pass."""
        state, catalog = self._states[series_id], self._catalog
        read_ids = (
            series_id,
            *catalog.list_reference_ids(series_id),
            *list_prerequisites(catalog, series_id),
        )
        # Without an earlier change, the series is validated again from its latest price.
        changed_from: date = min(
            state.last_price_date or date.min, *(self._changed_from[name] for name in read_ids)
        ).replace(day=1)
        if state.rules_key != self._rule_keys[series_id] or changed_from <= date.min + _WARM_UP:
            return date.min
        return changed_from - _WARM_UP

    def _load_observations(self, start_dates: Mapping[str, date]) -> None:
        """Run the input suite, in one batch, on what these series read and is not yet loaded."""
        missing: dict[str, date] = {}
        for series_id, start_date in start_dates.items():
            for name in (series_id, *self._catalog.list_reference_ids(series_id)):
                if start_date < missing.get(name, self._loaded_from.get(name, date.max)):
                    missing[name] = start_date
        observations = {
            name: self._read(read_observations_since, name, missing[name]) for name in missing
        }
        # A series that has no earlier observations needs no second run.
        new = {
            n: rows
            for n, rows in observations.items()
            if len(rows) != len(self._observations.get(n, ()))
        }
        self._observations = (
            observations | self._observations | apply_input_suite(self._catalog, new)
        )
        self._loaded_from |= missing

    def _validate_since(self, series_id: str, start_date: date) -> list[ValidationResult]:
        def get_observations(name: str) -> list[Observation]:
            observations = self._observations[name]
            return observations[bisect_left(observations, start_date, key=attrgetter("day")) :]

        self._load_observations({series_id: start_date})
        return PriceValidator(
            self._catalog, get_observations, lambda name: self._read(read_prices, name, start_date)
        ).validate_series(series_id)

    def _validate_changes(self, series_id: str) -> tuple[Sequence[ValidationResult], date]:
        """Return the results, and the date from which they replace the stored ones.

        Falls back to a full pass unless the incremental one reproduces enough stored results.
        """
        start_date = self._find_start_date(series_id)
        if start_date > date.min:
            first, end = (start_date + _WARM_UP - offset for offset in (_COMPARISON, _REWRITE))
            stored = self._read(read_prices, series_id, first)
            if len(_list_rows(stored.filter_accepted(), first, end)) >= _MIN_COMPARED_PRICE_COUNT:
                results = self._validate_since(series_id, start_date)
                computed = Prices.from_validation_results(results)
                if _list_rows(computed, first, end) == _list_rows(stored, first, end):
                    return results, end
        return self._validate_since(series_id, date.min), date.min


def _list_rows(prices: Prices, first: date, end: date) -> list[tuple[date, float, date]]:
    """Return the date, value and `known_from` of each price from `first` to before `end`."""
    rows = slice(*prices.dates.searchsorted(np.array([first, end], "M8[D]")))
    columns = (prices.dates, prices.values, prices.known_from)
    return list(zip(*(column[rows].tolist() for column in columns), strict=True))
