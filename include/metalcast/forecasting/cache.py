"""The cache protocol, and the keys of decompositions, fits and predictions."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Protocol

from metalcast.arrays import CacheKey, compute_fingerprint
from metalcast.domain.volatility import VOLATILITY_WINDOW
from metalcast.fingerprints import fingerprint_class, fingerprint_code
from metalcast.forecasting.walk_forward import WalkForward

# The last `TAIL_LENGTH` points of the decomposition at one row.
TAIL_KIND = "tail"
# The whole decomposition at the latest origin, kept until it is published.
WINDOW_KIND = "window"

_EEMD_LIBRARIES = ("numba", "EMD-signal")
_MODEL_LIBRARIES = ("keras", "tensorflow", "tensorflow-cpu", "scikit-learn", "statsmodels", "scipy")
# These reach a fit only through its input rows, which its key hashes by value.
_INPUT_MODULES = ("domain.catalog", "domain.observations", "domain.faults")


def get_fit_kind(model_name: str, part: int) -> str:
    return f"fit/{model_name}/{part}"


def get_held_out_kind(model_name: str, part: int) -> str:
    return f"held_out/{model_name}/{part}"


def get_prediction_kind(model_name: str, part: int) -> str:
    return f"prediction/{model_name}/{part}"


class Cache(Protocol):
    """The entries of one series, by kind and key. `read` omits the keys that are not stored."""

    def read(self, kind: str, keys: Collection[CacheKey]) -> dict[CacheKey, bytes]: ...

    def write(self, entries: Mapping[str, Mapping[CacheKey, bytes]]) -> None: ...


class MemoryCache:
    def __init__(self) -> None:
        self._entries: dict[str, dict[CacheKey, bytes]] = defaultdict(dict)

    def read(self, kind: str, keys: Collection[CacheKey]) -> dict[CacheKey, bytes]:
        stored = self._entries[kind]
        return {key: stored[key] for key in keys if key in stored}

    def write(self, entries: Mapping[str, Mapping[CacheKey, bytes]]) -> None:
        for kind, contents in entries.items():
            self._entries[kind].update(contents)


class CacheKeys:
    """Keys that cover the code, the settings and the prices from which a result is computed."""

    def __init__(self, walk: WalkForward) -> None:
        self._walk, self._timeline, self._settings = walk, walk.timeline, walk.settings
        # Memoised per instance: `functools.cache` on a method would keep every instance alive.
        self.hash_rows = cache(self._hash_rows)
        self.get_tail_key = cache(self._compute_tail_key)
        self.get_prediction_key = cache(self._compute_prediction_key)
        self._get_quarter_fit_key = cache(self._compute_fit_key)

    def get_fit_key(self, model_name: str, origin: int) -> CacheKey:
        return self._get_quarter_fit_key(model_name, self._walk.quarter_starts[origin])

    def _hash_rows(self, start: int, stop: int) -> str:
        return compute_fingerprint(self._timeline.row_inputs[start:stop])

    def _compute_tail_key(self, row: int) -> CacheKey:
        day = self._walk.days[row]
        return day, compute_fingerprint(self._eemd_key, day, self._walk.get_eemd_window(row))

    def _compute_prediction_key(self, model_name: str, origin: int) -> CacheKey:
        rows_key = self.hash_rows(self._walk.quarter_starts[origin], origin + 1)
        return self._walk.days[origin], self.get_fit_key(model_name, origin)[1] + rows_key

    def _compute_fit_key(self, model_name: str, quarter_start: int) -> CacheKey:
        model = self._walk.models[model_name]
        # The features of the first training row depend on this many rows before it.
        lookback = max(
            VOLATILITY_WINDOW + 1, self._settings.eemd.window if model.uses_components else 0
        )
        first_row = max(0, self._walk.get_first_row(model_name, quarter_start) - lookback)
        return self._walk.days[quarter_start], compute_fingerprint(
            fingerprint_code(
                "forecasting.predictions",
                "models",
                libraries=_MODEL_LIBRARIES,
                excluded=_INPUT_MODULES,
            ),
            fingerprint_class(type(model)),
            model.options_key,
            self._settings.training,
            self._eemd_key if model.uses_components else "",
            self._timeline.market.series.inputs,
            self.hash_rows(first_row, quarter_start),
        )

    @cached_property
    def _eemd_key(self) -> str:
        code_key = fingerprint_code("decomposition", libraries=_EEMD_LIBRARIES)
        return compute_fingerprint(code_key, self._settings.eemd)
