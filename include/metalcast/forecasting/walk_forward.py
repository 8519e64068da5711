"""The walk-forward split: which rows each model receives at each origin."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from datetime import date
from functools import cached_property, partial

import numpy as np

from metalcast.arrays import Floats
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.models.protocol import Model
from metalcast.models.registry import is_blended
from metalcast.settings import FileSettings

# A series with fewer accepted prices has no origin.
MIN_PRICE_COUNT = 60
# The volatility estimate is unreliable in these first rows, so no model trains on them.
WARM_UP_ROWS = 20


class WalkForward:
    """The split shared by nightly runs, backtests and the API. Origins are row indices."""

    def __init__(
        self, timeline: PointInTimeSeries, settings: FileSettings, models: Mapping[str, Model]
    ) -> None:
        self.timeline, self.settings, self.models = timeline, settings, models
        self.blended_models = [name for name in models if is_blended(name, settings)]
        self.days: list[date] = timeline.dates.tolist()
        quarters = timeline.dates.astype("datetime64[M]").astype(np.int64) // 3
        # Per row, the first row of its quarter.
        self.quarter_starts: list[int] = np.searchsorted(quarters, quarters).tolist()

    @cached_property
    def origins(self) -> list[int]:
        rows = np.flatnonzero(self.timeline.is_origin)
        origins: list[int] = rows[rows >= MIN_PRICE_COUNT - 1].tolist()
        return origins

    def list_origins_before(self, origin: int, count: int) -> list[int]:
        index = bisect_left(self.origins, origin)
        return self.origins[max(0, index - count) : index]

    def list_origins_between(self, first: date, last: date) -> list[int]:
        """Return the origins dated from `first` to `last`, inclusive."""
        get_date = self.days.__getitem__
        start = bisect_left(self.origins, first, key=get_date)
        return self.origins[start : bisect_right(self.origins, last, key=get_date)]

    def get_first_row(self, model_name: str, origin: int) -> int:
        """Return the first row of the model's history, which is constant within a quarter."""
        uses_components = self.models[model_name].uses_components
        min_row = self.settings.eemd.window - 1 if uses_components else WARM_UP_ROWS
        return max(min_row, self.quarter_starts[origin] - self.settings.training.origins)

    def has_enough_history(self, model_name: str, origin: int) -> bool:
        first_row = self.get_first_row(model_name, origin)
        row_count = max(0, self.quarter_starts[origin] - first_row)
        return first_row <= origin and row_count >= self.models[model_name].fewest_training_origins

    @cached_property
    def _first_usable_rows(self) -> dict[str, int]:
        """Per model, the first row with enough history. All later rows have enough too."""
        rows = range(len(self.days))
        return {
            name: bisect_left(rows, True, key=partial(self.has_enough_history, name))
            for name in self.models
        }

    def list_models_at(self, origin: int) -> list[str]:
        """Return the names of the models that have enough history at `origin`."""
        return [name for name, first_row in self._first_usable_rows.items() if origin >= first_row]

    def list_required_origins(
        self, model_name: str, model_origins: set[int], headline_origins: set[int]
    ) -> list[int]:
        """Return where the model must predict, for its vintages and for the headlines' weights."""
        rows = set(model_origins)
        for origin in headline_origins if model_name in self.blended_models else ():
            rows.update(
                self.list_origins_before(origin, self.settings.forecast.blend_origins), [origin]
            )
        return sorted(row for row in rows if row >= self._first_usable_rows[model_name])

    def get_eemd_window(self, row: int) -> Floats:
        """Return the `eemd.window` prices that end at `row`."""
        return self.timeline.prices[row + 1 - self.settings.eemd.window : row + 1]

    def get_training_rows(self, model_name: str, origin: int) -> slice:
        return slice(self.get_first_row(model_name, origin), self.quarter_starts[origin])

    def get_known_rows(self, model_name: str, origin: int) -> slice:
        return slice(self.get_first_row(model_name, origin), origin + 1)
