"""An issued forecast and its metadata."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple, Self

from metalcast.domain.editions import Edition

HEADLINE = "headline"
RANGE_QUANTILES = {"lo_80": 0.1, "hi_80": 0.9, "lo_95": 0.025, "hi_95": 0.975}
LIVE, BACKTEST = "live", "backtest"
Rows = list[dict[str, Any]]


class LatePrice(NamedTuple):
    series_id: str
    day: date
    price: float


@dataclass(frozen=True)
class Vintage:
    """One model's forecast from one origin. Each list of rows is named after its table."""

    model: str
    edition: Edition
    origin_date: date
    origin_price: float
    as_of_date: date
    newest_price_at: datetime  # UTC
    # The quote that an early or morning edition uses.
    quote: LatePrice | None
    forecasts: Rows
    components: Rows = field(default_factory=list)
    weights: Rows = field(default_factory=list)
    monthly_forecasts: Rows = field(default_factory=list)
    period_forecasts: Rows = field(default_factory=list)
    forwards: Rows = field(default_factory=list)


class VintageMetadata(NamedTuple):
    """The columns of `vintages` by which a later run decides whether to issue a vintage again."""

    kind: str
    inputs_key: str
    # Whether it has every horizon, as at a run's latest origin. Only such a headline is served.
    is_full: bool = False
    budgets_key: str = ""
    # The stored form of `missing_models`. Use the property and `with_missing_models` instead.
    lacks: str = ""

    @property
    def missing_models(self) -> tuple[str, ...]:
        """The names of the models that failed, and are therefore missing from a headline."""
        return tuple(self.lacks.split(", ")) if self.lacks else ()

    def with_missing_models(self, names: Iterable[str]) -> Self:
        return self._replace(lacks=", ".join(names))
