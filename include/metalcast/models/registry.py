"""Discovery and loading of the built-in models and of entry-point plug-ins."""

import logging
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from pydantic import ValidationError

from metalcast.domain.catalog import SERIES_ID_RULE, is_series_id
from metalcast.domain.vintages import HEADLINE
from metalcast.errors import MetalcastError
from metalcast.models.arima import Arima
from metalcast.models.baselines import LateBasis, LateClose, NoChange
from metalcast.models.history import History
from metalcast.models.neural.cnn_lstm import CnnLstm
from metalcast.models.neural.eemd_lstm import EemdLstm
from metalcast.models.neural.lstm import Lstm
from metalcast.models.protocol import Estimate, Fit, Model
from metalcast.models.ridge import Ridge
from metalcast.models.svr import Svr
from metalcast.settings import FileSettings
from metalcast.settings_file import describe_validation_errors

log = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "metalcast.models"
MODELS: dict[str, type[Model]] = {
    "eemd_lstm": EemdLstm,
    "cnn_lstm": CnnLstm,
    "lstm": Lstm,
    "arima": Arima,
    "svr": Svr,
    "ridge": Ridge,
    "late_basis": LateBasis,
    "late_close": LateClose,
    "no_change": NoChange,
}
REQUIRED_MODELS = ("no_change", "late_close")


class _UnloadableModel(Model):
    """A placeholder for an installed model that cannot be loaded, and fails as that model."""

    def __init__(self, settings: FileSettings, cause: str) -> None:
        super().__init__(settings)
        self._cause = cause

    def predict(self, fit: Fit, history: History) -> Estimate:
        raise ImportError(self._cause)


def list_model_names() -> list[str]:
    return [*MODELS, *_find_installed_models()]


def is_blended(name: str, settings: FileSettings) -> bool:
    """Return whether `name` is in the headline's blend. A model on trial is only scored."""
    return name in MODELS or name in settings.forecast.promoted_models


def load_enabled_models(
    settings: FileSettings, extra_classes: Mapping[str, type[Model]] | None = None
) -> dict[str, Model]:
    """Instantiate each enabled model, by name. `extra_classes` need no entry point."""
    extra_classes, forecast = extra_classes or {}, settings.forecast
    names = list(dict.fromkeys([*list_model_names(), *extra_classes]))
    optional_names = [name for name in names if name not in REQUIRED_MODELS]
    _check_model_names(
        "forecast.disabled_models", forecast.disabled_models, optional_names, "can be switched off"
    )
    _check_model_names("forecast.promoted_models", forecast.promoted_models, names, "are installed")
    _check_model_names("[models]", settings.models, names, "are installed")
    classes = {**MODELS, **extra_classes}
    return {
        name: _build_model(name, classes[name], settings)
        if name in classes
        else _load_plugin(name, settings)
        for name in names
        if name not in forecast.disabled_models
    }


def _check_model_names(key: str, names: Iterable[str], allowed: list[str], condition: str) -> None:
    for name in names:
        if name not in allowed:
            raise MetalcastError(
                f"{key} in metalcast.toml names {name!r}. "
                f"The models that {condition} are {', '.join(allowed)}."
            )


def _find_installed_models() -> dict[str, EntryPoint]:
    return _scan_entry_points(tuple(sys.path))


@cache
def _scan_entry_points(_search_path: tuple[str, ...]) -> dict[str, EntryPoint]:
    """Return the validly named entry points. `_search_path` is only the cache key."""
    entries = {}
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        if is_series_id(entry.name) and entry.name not in (*MODELS, HEADLINE):
            entries[entry.name] = entry
        else:
            log.warning(
                "The installed model %r is left out: give it a new name of %s.",
                entry.name,
                SERIES_ID_RULE,
            )
    return entries


def _build_model(name: str, model: type[Model], settings: FileSettings) -> Model:
    try:
        options = model.Options(**settings.models.get(name, {}))
    except ValidationError as error:
        raise MetalcastError(
            f"metalcast.toml: {describe_validation_errors(error, 'models', name)}. "
            "Correct or remove it."
        ) from None
    instance = model(settings, options)
    try:
        _ = instance.options_key
    except TypeError as error:
        raise MetalcastError(
            f"The options of {name} cannot be part of a cache key ({error}). "
            "Keep that object on the model, outside its `Options`."
        ) from None
    return instance


def _load_plugin(name: str, settings: FileSettings) -> Model:
    """Instantiate an installed model, or return a placeholder if that fails."""
    entry = _find_installed_models()[name]
    try:
        model = entry.load()
        if isinstance(model, type) and issubclass(model, Model):
            return _build_model(name, model, settings)
        cause = "it is not a subclass of metalcast.Model"
    except (Exception, SystemExit) as error:
        cause = str(error) or type(error).__name__
    return _UnloadableModel(settings, f"{entry.value} cannot be loaded: {cause}")
