"""The interface of a model, whether it is built in or installed from another package."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from metalcast.arrays import Floats, NamedArrays, compute_fingerprint
from metalcast.domain.catalog import SettingsSection
from metalcast.models.history import History
from metalcast.settings import FileSettings


class ModelOptions(SettingsSection):
    """A model's table `[models.NAME]` in `metalcast.toml`. Subclass it, and add typed fields."""


@dataclass(frozen=True)
class HeldOut:
    """The `unproven` forecasts and their outcomes at origins that were held out of training.

    Both are [origins, key horizons], in any common scale. An outcome is NaN until it has matured.
    """

    forecasts: Floats
    outcomes: Floats


@dataclass(frozen=True)
class Fit:
    """The result of `Model.train`. It is stored, so `parameters` holds NumPy arrays only."""

    parameters: NamedArrays = field(default_factory=dict)
    held_out: HeldOut | None = None


@dataclass(frozen=True)
class Estimate:
    """Log returns from the origin's price: one number for all 63 horizons, or one for each."""

    log_returns: Floats | float
    # Added to `log_returns` after shrinkage by a factor estimated from the fit's `held_out`.
    unproven: Floats | float = 0.0


class Model(ABC):
    """A forecaster that is trained at each quarter's first session and predicts at every origin.

    Both methods must depend on their arguments and `options` alone: results are cached, and origins
    are computed in any order and in any process.
    """

    Options: ClassVar[type[ModelOptions]] = ModelOptions
    # A series with fewer origins before the quarter is forecast without this model.
    fewest_training_origins: ClassVar[int] = 0
    # True if the estimate includes the late move, so that later editions update it.
    follows_late_move: ClassVar[bool] = False
    # True to be run once per EEMD component, with `history.component` set; the estimates add up.
    uses_components: ClassVar[bool] = False

    def __init__(self, settings: FileSettings, options: ModelOptions | None = None) -> None:
        self.settings = settings
        self.options: Any = options or self.Options()

    @cached_property
    def options_key(self) -> str:
        """The fingerprint of `options` before training, which may mutate an object in them."""
        return compute_fingerprint(self.options)

    @property
    def parts(self) -> int:
        """The number of separately trained parts: one per EEMD component, or else one."""
        return self.settings.eemd.components if self.uses_components else 1

    def train(self, history: History) -> Fit:
        """Fit on `history`, which ends before the quarter that the fit is used for."""
        return Fit()

    @abstractmethod
    def predict(self, fit: Fit, history: History) -> Estimate:
        """Forecast from the last row of `history`, whose first row is the same as in `train`."""
