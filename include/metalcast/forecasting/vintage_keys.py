"""The `inputs_key` of a vintage, which changes exactly when it has to be issued again.

Every run computes the keys of all its backtest origins, so the cost per origin must not grow with
the length of the history.
"""

from functools import cache

import numpy as np

from metalcast.arrays import Booleans, compute_fingerprint, is_member
from metalcast.domain.editions import Edition
from metalcast.domain.prices import NEVER, Prices
from metalcast.fingerprints import fingerprint_code
from metalcast.forecasting.cache import CacheKeys
from metalcast.forecasting.sessions import get_related_cutoff, list_related_signals
from metalcast.forecasting.simulation import MAX_STEPS
from metalcast.forecasting.walk_forward import WalkForward

_MAX_QUARTER_DAYS = 92


class PriceChecksums:
    """Checksums of what was known about a series on any date, as prefix sums of row hashes."""

    def __init__(self, prices: Prices, is_included: Booleans) -> None:
        """`is_included` selects the rows of `prices.quarantined` that the checksums cover."""
        import pandas as pd

        quarantined = prices.quarantined.select_rows(is_included)
        # A price that was accepted after its date was held until then, and has both events.
        was_held = (prices.known_from > prices.dates) & (prices.known_from != NEVER)
        held_dates = np.r_[prices.dates[was_held], quarantined.dates]
        event_dates = np.r_[prices.known_from, held_dates]
        events = {
            "date": np.r_[prices.dates, held_dates].astype(np.int64),
            "value": np.r_[prices.values, prices.values[was_held], quarantined.values],
            # -1 is accepted, 0 is rejected and 1 is held.
            "state": np.r_[np.full(len(was_held), -1), was_held[was_held], quarantined.is_held],
        }
        hashes = pd.util.hash_pandas_object(pd.DataFrame(events), index=False).to_numpy()
        order = event_dates.argsort()
        self._event_dates = event_dates[order]
        self._sums = np.cumulative_sum(hashes[order], include_initial=True)

    def get_checksum(self, cutoff: np.datetime64) -> int:
        return int(self._sums[self._event_dates.searchsorted(cutoff, "right")])


class VintageKeys:
    def __init__(self, walk: WalkForward, cache_keys: CacheKeys) -> None:
        self._walk, self._timeline, self._cache_keys = walk, walk.timeline, cache_keys
        market, options = walk.timeline.market, walk.settings.forecast
        self._settings_key = compute_fingerprint(
            options.blend_origins, options.paths, sorted(market.disruptions)
        )
        # The checksums cover the quarantined rows that `collect_evidence` reads.
        origin_dates = market.prices.dates[market.prices.known_from == market.prices.dates]
        is_read = ~is_member(market.prices.quarantined.dates, origin_dates)
        # After the origin, only held prices affect a vintage.
        self._series_checksums, self._held_checksums = (
            PriceChecksums(market.prices, is_included)
            for is_included in (is_read, is_read & market.prices.quarantined.is_held)
        )
        self._related_checksums = [
            (signal.series, PriceChecksums(signal.prices, signal.prices.quarantined.is_held))
            for signal in list_related_signals(market)
        ]
        self._get_quarter_key = cache(self._compute_quarter_key)

    def compute_keys(self, origin: int, edition: Edition) -> tuple[dict[str, str], str]:
        """Return the key of each model's vintage by model name, and the key of the headline."""
        walk, quarter_start = self._walk, self._walk.quarter_starts[origin]
        history_key = self._cache_keys.hash_rows(0, quarter_start)
        shared_key = self._get_quarter_key(quarter_start)
        late_moves = self._timeline.get_late_moves(edition)
        if edition is not Edition.EVENING:
            late_prices = late_moves.as_of_values.values[: origin + 1]
            shared_key = compute_fingerprint(shared_key, late_prices, history_key)
        model_keys = {
            name: self._cache_keys.get_prediction_key(name, origin)[1] + shared_key
            for name in walk.list_models_at(origin)
        }
        return model_keys, compute_fingerprint(
            "".join(key for name, key in model_keys.items() if name in walk.blended_models),
            history_key,
            f"{late_moves.held_moves[origin]:.9f} {late_moves.is_uncorroborated[origin]}",
            self._settings_key,
            str(self._list_evidence_checksums(origin)),
        )

    def _list_evidence_checksums(self, origin: int) -> list[int]:
        """Cover the prices, accepted or not, from which the averages at `origin` are computed."""
        timeline, cutoff = self._timeline, self._timeline.dates[origin]
        held_until = timeline.as_of if origin == len(timeline) - 1 else cutoff
        return [
            self._series_checksums.get_checksum(cutoff),
            self._held_checksums.get_checksum(held_until),
            *(
                checksums.get_checksum(get_related_cutoff(series, cutoff))
                for series, checksums in self._related_checksums
            ),
        ]

    def _compute_quarter_key(self, quarter_start: int) -> str:
        """Cover the code that builds vintages, and every session that their paths can reach."""
        sessions = self._timeline.calendar.list_sessions_after(
            self._timeline.dates[quarter_start], _MAX_QUARTER_DAYS + MAX_STEPS
        )
        code_key = fingerprint_code("forecasting", excluded=("domain.faults",))
        return compute_fingerprint(code_key, sessions)
