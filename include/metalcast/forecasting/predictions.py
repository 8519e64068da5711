"""Decompose, train and predict, storing every result in a cache."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import batched, groupby

import numpy as np

from metalcast.arrays import CacheKey, Floats
from metalcast.decomposition import eemd
from metalcast.errors import MetalcastError
from metalcast.forecasting.cache import (
    TAIL_KIND,
    WINDOW_KIND,
    Cache,
    CacheKeys,
    get_fit_kind,
    get_held_out_kind,
    get_prediction_kind,
)
from metalcast.forecasting.serialization import (
    STORED_DTYPE,
    deserialize_estimates,
    deserialize_held_out,
    deserialize_parameters,
    serialize_estimate,
    serialize_fit,
)
from metalcast.forecasting.shrinkage import estimate_shrinkage
from metalcast.forecasting.walk_forward import WalkForward
from metalcast.models.history import Component
from metalcast.models.protocol import Fit
from metalcast.process_tuning import limit_blas_threads
from metalcast.progress import ProgressTracker, skip_tracking

log = logging.getLogger(__name__)

_TAILS_PER_WRITE = 200


class Predictions:
    """The cached predictions of one series. `origins` are ascending row indices of its timeline."""

    def __init__(self, walk: WalkForward, cache: Cache) -> None:
        self.walk, self.keys, self._cache = walk, CacheKeys(walk), cache
        self._series_id = walk.timeline.market.series.id

    def decompose(
        self,
        model_name: str,
        origins: Sequence[int],
        threads: int = 1,
        track: ProgressTracker = skip_tracking,
    ) -> None:
        """Cache the EEMD of the window that ends at each row that the model reads at `origins`."""
        keys = self._get_tail_keys(model_name, origins)
        stored = self._cache.read(TAIL_KIND, keys.values())
        missing = [row for row, key in keys.items() if key not in stored]
        windows: dict[CacheKey, bytes] = {}

        def compute_tail(row: int) -> tuple[CacheKey, bytes]:
            components = self._decompose_window(row)
            if row == self.walk.origins[-1]:
                windows[keys[row]] = components.tobytes()
            return keys[row], components[:, -eemd.TAIL_LENGTH :].astype(STORED_DTYPE).tobytes()

        pool = ThreadPoolExecutor(threads)
        try:
            results = (pool.map if threads > 1 else map)(compute_tail, missing)
            tails = track(results, f"Decomposing {self._series_id}", len(missing))
            for batch in batched(tails, _TAILS_PER_WRITE, strict=False):
                # `windows` is copied because a worker thread can still add to it.
                self._cache.write({TAIL_KIND: dict(batch), WINDOW_KIND: dict(windows)})
        finally:
            pool.shutdown(cancel_futures=True)
        log.info("%s: %d new decompositions, %d reused", self._series_id, len(missing), len(stored))

    def get_full_decomposition(self, row: int) -> Floats:
        """Return [components, window] at `row`, computing it unless `decompose` has cached it."""
        key = self.keys.get_tail_key(row)
        if content := self._cache.read(WINDOW_KIND, [key]).get(key):
            return np.frombuffer(content).reshape(self.walk.settings.eemd.components, -1)
        return self._decompose_window(row)

    def list_unpredicted_origins(
        self, model_name: str, part: int, origins: Sequence[int]
    ) -> list[int]:
        """Return the `origins` without a cached prediction, or in an untrained quarter."""
        keys = [self.keys.get_prediction_key(model_name, origin) for origin in origins]
        stored = self._cache.read(get_prediction_kind(model_name, part), keys)
        untrained = self.find_untrained_quarters(model_name, part, origins)
        return [
            origin
            for origin, key in zip(origins, keys, strict=True)
            if key not in stored or self.walk.quarter_starts[origin] in untrained
        ]

    def find_untrained_quarters(
        self, model_name: str, part: int, origins: Sequence[int]
    ) -> set[int]:
        """Return the first row of each quarter of `origins` that has no cached held-out result."""
        keys = self._get_fit_keys(model_name, origins)
        stored = self._cache.read(get_held_out_kind(model_name, part), keys.values())
        return {start for start, key in keys.items() if key not in stored}

    def predict(self, model_name: str, part: int, origins: Sequence[int]) -> None:
        """Cache the missing predictions at `origins`, training first in a quarter without a fit."""
        walk, model = self.walk, self.walk.models[model_name]
        pending = self.list_unpredicted_origins(model_name, part, origins)
        if not pending:
            return
        component = None
        if model.uses_components:
            tails = _read_shared_tails(self, model_name, pending[0], pending[-1])
            component = Component(part, tails[:, part], tails[:, :, -1])
        # This has all rows. A model receives only a slice of it, which is a copy.
        history = replace(walk.timeline.history, component=component)
        fit_kind = get_fit_kind(model_name, part)
        held_out_kind = get_held_out_kind(model_name, part)
        for fit_key, quarter in groupby(
            pending, lambda row: self.keys.get_fit_key(model_name, row)
        ):
            rows, entries = list(quarter), {}
            parameters = self._cache.read(fit_kind, [fit_key]).get(fit_key)
            with limit_blas_threads():
                if parameters is None or not self._cache.read(held_out_kind, [fit_key]):
                    parameters, held_out = serialize_fit(
                        model.train(history[walk.get_training_rows(model_name, rows[0])])
                    )
                    if self._is_fit_reusable(rows):
                        entries[fit_kind] = {fit_key: parameters}
                    entries[held_out_kind] = {fit_key: held_out}
                fit = Fit(deserialize_parameters(parameters))
                estimates = {
                    self.keys.get_prediction_key(model_name, row): serialize_estimate(
                        model.predict(fit, history[walk.get_known_rows(model_name, row)])
                    )
                    for row in rows
                }
            self._cache.write(entries | {get_prediction_kind(model_name, part): estimates})
            log.info(
                "%s %s: %s the prices before %s; %d origins predicted, to %s",
                self._series_id,
                f"{model_name} component {part + 1}" if model.uses_components else model_name,
                "retrained on" if entries else "updated from its fit to",
                fit_key[0],
                len(rows),
                walk.days[rows[-1]],
            )

    def read_log_returns(self, model_name: str, origins: Sequence[int]) -> dict[int, Floats] | None:
        """Return the shrunk log returns, [parts, horizons], by origin; None if any is missing."""
        keys = {origin: self.keys.get_prediction_key(model_name, origin) for origin in origins}
        parts = [
            self._cache.read(get_prediction_kind(model_name, part), keys.values())
            for part in range(self.walk.models[model_name].parts)
        ]
        factors_by_fit = self.read_shrinkage_factors(model_name, origins)
        if factors_by_fit is None or any(len(stored) < len(keys) for stored in parts):
            return None
        if not keys:
            return {}
        log_returns, unproven = np.stack(
            [deserialize_estimates(stored[key] for key in keys.values()) for stored in parts], 2
        )
        factors = np.array([factors_by_fit[self.keys.get_fit_key(model_name, row)] for row in keys])
        return dict(zip(keys, log_returns + factors[:, None] * unproven, strict=True))

    def read_shrinkage_factors(
        self, model_name: str, origins: Sequence[int]
    ) -> dict[CacheKey, Floats] | None:
        """Return the factor on `Estimate.unproven`, [horizons], by fit; None if any is missing."""
        keys = self._get_fit_keys(model_name, origins).values()
        parts = [
            self._cache.read(get_held_out_kind(model_name, part), keys)
            for part in range(self.walk.models[model_name].parts)
        ]
        if any(len(stored) < len(keys) for stored in parts):
            return None
        return {
            key: estimate_shrinkage([deserialize_held_out(stored[key]) for stored in parts])
            for key in keys
        }

    def read_tails(self, model_name: str, first_origin: int, last_origin: int) -> Floats:
        """Return [rows, components, points]; zero in rows that these origins do not read."""
        keys = self._get_tail_keys(model_name, [first_origin, last_origin])
        stored = self._cache.read(TAIL_KIND, keys.values())
        if len(stored) < len(keys):
            raise MetalcastError(
                f"{model_name} is missing for {self._series_id}: its decompose step did not "
                "finish. See that step's log, and run again."
            )
        shape = (self.walk.settings.eemd.components, eemd.TAIL_LENGTH)
        tails = np.zeros((len(self.walk.timeline), *shape))
        content = b"".join(stored[key] for key in keys.values())
        tails[list(keys)] = np.frombuffer(content, STORED_DTYPE).reshape(-1, *shape)
        return tails

    def _decompose_window(self, row: int) -> Floats:
        return eemd.decompose(np.log(self.walk.get_eemd_window(row)), self.walk.settings.eemd)

    def _get_fit_keys(self, model_name: str, origins: Sequence[int]) -> dict[int, CacheKey]:
        quarter_starts = {self.walk.quarter_starts[origin] for origin in origins}
        return {start: self.keys.get_fit_key(model_name, start) for start in quarter_starts}

    def _get_tail_keys(self, model_name: str, origins: Sequence[int]) -> dict[int, CacheKey]:
        rows = (
            range(self.walk.get_first_row(model_name, origins[0]), origins[-1] + 1)
            if origins
            else ()
        )
        return {row: self.keys.get_tail_key(row) for row in rows}

    def _is_fit_reusable(self, origins: Sequence[int]) -> bool:
        """Whether the quarter is open, or has origins besides `origins`. Fits are large."""
        starts = self.walk.quarter_starts
        origin_count = sum(starts[row] == starts[origins[0]] for row in self.walk.origins)
        return starts[origins[0]] == starts[-1] or len(origins) < origin_count


# The components of a series share one read. `maxsize` keeps memory from growing with the series.
_read_shared_tails = lru_cache(maxsize=1)(Predictions.read_tails)
