"""The pipeline's validation and forecasting on in-memory series, for the Python API."""

import re
import warnings
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from metalcast.api import dataframes
from metalcast.domain.catalog import SERIES_ID_RULE, CalendarRules, Catalog, Series, is_series_id
from metalcast.domain.editions import Edition
from metalcast.domain.observations import DatedPrice, Observation
from metalcast.domain.prices import Prices
from metalcast.domain.vintages import HEADLINE
from metalcast.errors import MetalcastError
from metalcast.forecasting.cache import MemoryCache
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.predictions import Predictions
from metalcast.forecasting.signals import build_market
from metalcast.forecasting.vintage_builder import LogReturnsByModel, VintageBuilder
from metalcast.forecasting.walk_forward import MIN_PRICE_COUNT, WalkForward
from metalcast.models.protocol import Model
from metalcast.models.registry import MODELS, REQUIRED_MODELS, load_enabled_models
from metalcast.pipeline.date_checks import is_mostly_daily, validate_dates
from metalcast.quality.validator import validate_observations
from metalcast.settings import FileSettings, count_usable_cores, load_built_in_catalog
from metalcast.settings_file import describe_validation_errors

ModelChoice = Iterable[str | type[Model]] | str | type[Model] | None
_PRICES, _CLOSE, _AGAINST = "prices", "close", "against"
_MAX_HELD_PRICES_LISTED = 3
_SERIES_KEYS = ("fixing_time", "timezone", "calendar")
# The latest close of the built-in markets, since an argument does not name its market.
_CLOSE_DEFAULTS = {"fixing_time": time(17), "timezone": "America/New_York"}


def parse_settings(tables: Mapping[str, Any] | None) -> FileSettings:
    try:
        return FileSettings.model_validate(tables or {})
    except ValidationError as error:
        raise MetalcastError(
            f"{describe_validation_errors(error, 'settings')}. "
            "docs/configuration.md lists every key."
        ) from None


class Forecaster:
    """A walk-forward forecaster built from the arguments of `metalcast.forecast`."""

    def __init__(
        self,
        prices: Any,
        close: Any,
        against: Any,
        calendar: str | None,
        models: ModelChoice,
        inputs: Mapping[str, Any] | None,
        disruptions: Iterable[date | str],
        tables: Mapping[str, Any] | None,
        now: datetime,
    ) -> None:
        if against is not None and close is None:
            raise MetalcastError("`against` is what `close` is compared to. Give both, or neither.")
        price_series = {_PRICES: prices, _CLOSE: close, _AGAINST: against}
        price_series = {
            name: value
            for name, value in price_series.items()
            if value is not None or name == _PRICES
        }
        inputs, tables = {} if inputs is None else dict(inputs), dict(tables or {})
        series_settings, settings = tables.pop("series", {}), parse_settings(tables)
        catalog = _build_catalog(
            list(price_series), list(inputs), calendar, disruptions, series_settings
        )
        catalog, rows_by_name = _read_arguments(catalog, price_series | inputs, now)
        self._series_id = _PRICES if prices.name is None else str(prices.name)
        market = build_market(catalog, _PRICES, _validate_prices(catalog, rows_by_name).__getitem__)
        self._actuals = dict(
            zip(market.prices.dates.tolist(), market.prices.values.tolist(), strict=True)
        )
        latest_date = max((rows[-1][0] for rows in rows_by_name.values() if rows), default=date.min)
        selected_models, self._requested_models = _select_models(settings, models)
        self._walk = WalkForward(
            PointInTimeSeries(market, np.datetime64(latest_date)), settings, selected_models
        )
        if not self._walk.origins:
            raise MetalcastError(
                f"`prices` has {len(self._walk.timeline)} accepted prices, too few: a forecast "
                f"needs {MIN_PRICE_COUNT}. Give a longer series."
            )

    def forecast_latest(self) -> pd.DataFrame:
        return self._forecast(self._walk.origins[-1:], is_full=True)

    def backtest(self, first: date, last: date) -> pd.DataFrame:
        origins, days = self._walk.origins, self._walk.days
        if selected_origins := [row for row in origins if first <= days[row] <= last]:
            return self._forecast(selected_origins, is_full=False)
        raise MetalcastError(
            f"There is no origin from `start` to `end`. Those of these prices run from "
            f"{days[origins[0]]} to {days[-1]}."
        )

    def _forecast(self, origins: list[int], is_full: bool) -> pd.DataFrame:
        """Forecast from the rows `origins`: every horizon if `is_full`, else the key ones."""
        walk, returns = self._walk, LogReturnsByModel()
        predictions = Predictions(walk, MemoryCache())
        for name, model in walk.models.items():
            required_origins = walk.list_required_origins(name, set(origins), set(origins))
            if name in self._requested_models and not required_origins:
                _warn(f"{name} is left out: it needs a longer history.")
            try:
                if model.uses_components:
                    predictions.decompose(name, required_origins, count_usable_cores())
                for part in range(model.parts):
                    predictions.predict(name, part, required_origins)
            except Exception as error:
                message = f"{name} failed ({type(error).__name__}: {error})"
                if name in (*self._requested_models, *walk.blended_models):
                    raise MetalcastError(
                        f"{message}. Fix it, or leave it out of `models`."
                    ) from error
                _warn(f"{message}, and is left out.")
            returns[name] = predictions.read_log_returns(name, required_origins) or {}
        builder = VintageBuilder(walk, returns)
        vintages = (
            builder.build_vintage(name, origin, Edition.EVENING, is_full)
            for origin in origins
            for name in (*(name for name in returns if origin in returns[name]), HEADLINE)
        )
        return dataframes.build_forecast_frame(self._series_id, vintages, self._actuals)


def _build_catalog(
    price_names: list[str],
    input_names: list[str],
    calendar: str | None,
    disruptions: Iterable[date | str],
    series_settings: Mapping[str, Mapping[str, Any]],
) -> Catalog:
    """Return a catalog with a series per argument. `price_names` starts with "prices"."""
    calendars = {
        name: CalendarRules(**rules) for name, rules in load_built_in_catalog()["calendars"].items()
    }
    if calendar is not None and calendar not in calendars:
        raise MetalcastError(
            f"There is no calendar {calendar!r}. Choose from {', '.join(calendars)}."
        )
    for name in input_names:
        if name in (_PRICES, _CLOSE, _AGAINST) or not is_series_id(str(name)):
            raise MetalcastError(
                f"Rename the input {name!r}: a name is {SERIES_ID_RULE}, "
                "and not that of an argument."
            )
    main_entry = {name: name for name in price_names[1:]} | {
        "inputs": input_names,
        "disruptions": [dataframes.parse_date(day, "disruptions") for day in disruptions],
    }
    entries: dict[str, dict[str, Any]] = {_PRICES: main_entry}
    entries |= {name: {"role": "signal"} for name in price_names[1:]} | {
        name: {"role": "input"} for name in input_names
    }
    if not isinstance(series_settings, Mapping):
        raise MetalcastError(f"settings['series'] is {series_settings!r}. Give a dict by name.")
    for name, overrides in series_settings.items():
        if (
            name not in entries
            or not isinstance(overrides, Mapping)
            or overrides.keys() - _SERIES_KEYS
        ):
            raise MetalcastError(
                f"settings['series'] has {name!r}: {overrides!r}. It takes the keys "
                f"{', '.join(_SERIES_KEYS)} for {', '.join(entries)}."
            )
    series = []
    for name, entry in entries.items():
        defaults: dict[str, Any] = {"calendar": calendar} if calendar else {}
        if name == _CLOSE and not series_settings.get(name, {}).keys() & _CLOSE_DEFAULTS.keys():
            defaults |= _CLOSE_DEFAULTS
        try:
            series.append(
                Series(id=name, name=name, **defaults | entry | dict(series_settings.get(name, {})))
            )
        except ValidationError as error:
            raise MetalcastError(
                f"{describe_validation_errors(error, 'settings', 'series', name)}."
            ) from None
    return Catalog(series, calendars)


def _read_arguments(
    catalog: Catalog, arguments: Mapping[str, Any], now: datetime
) -> tuple[Catalog, dict[str, list[DatedPrice]]]:
    """Return the catalog with any inferred calendars, and each argument's finished sessions."""
    entries: dict[str, Series] = {}
    finished_rows: dict[str, list[DatedPrice]] = {}
    for name, values in arguments.items():
        series = catalog[name]
        is_input = series.role == "input"
        label = f"inputs[{name!r}]" if is_input else name
        rows = dataframes.read_rows(values, label, is_price=not is_input)
        if is_input and (periods := dataframes.parse_periods(values.index)) is not None:
            # The current period is unfinished, not a future date, however distant its last day.
            started_period_ends = set(periods[periods.start_time.date <= now.date()].end_time.date)
            rows = [
                row for row in rows if row[0] not in started_period_ends or row[0] <= now.date()
            ]
        if is_input and len(rows) > 2 and all(day.day == 1 for day, _ in rows):
            _warn(
                f"`{label}` is dated by the first day of each month, so models see it from then. "
                'If it covers that month, give `series.to_period("M")`.'
            )
        if is_input and not is_mostly_daily([day for day, _ in rows]):
            # A weekly or monthly value may be published on any day of the week.
            series = series.model_copy(update={"calendar": "daily"})
        elif name != _PRICES and "calendar" not in series.model_fields_set:
            series = series.model_copy(update={"calendar": entries[_PRICES].calendar})
        if rows:
            with dataframes.translate_date_errors(label):
                validated = validate_dates(rows, series, catalog.calendars, now)
            rows = validated.finished_rows
            series = series.model_copy(update={"calendar": validated.calendar})
        if len(rows) < values.count():
            _warn(
                f"The newest value of `{label}` is left out: it is not final before "
                f"{series.fixing_time:%H:%M} {series.timezone} on its last day."
            )
        entries[name], finished_rows[name] = series, rows
    return Catalog(entries.values(), catalog.calendars), finished_rows


def _validate_prices(
    catalog: Catalog, rows_by_name: Mapping[str, list[DatedPrice]]
) -> dict[str, Prices]:
    """Return each argument's accepted prices, and warn of any that are held."""
    observations = {
        name: [Observation(day, price, "argument") for day, price in rows]
        for name, rows in rows_by_name.items()
    }
    accepted = {}
    for name, results in validate_observations(catalog, observations).items():
        accepted[name] = Prices.from_validation_results(results)
        if held := [result for result in results if result.needs_review]:
            examples = "; ".join(
                f"{result.observation.day} ({result.reason})"
                for result in held[-_MAX_HELD_PRICES_LISTED:]
            )
            _warn(f"{len(held)} of `{name}` are held and reach no model. Most recent: {examples}.")
    return accepted


def _select_models(
    settings: FileSettings, choice: ModelChoice
) -> tuple[dict[str, Model], list[str]]:
    """Return the models to run by name, and the names that `choice` requested."""
    names, classes = [], {}
    for item in [choice] if isinstance(choice, str | type) else choice or ():
        if isinstance(item, type) and issubclass(item, Model):
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", item.__name__).lower()
            if MODELS.get(name, item) is not item or name == HEADLINE:
                raise MetalcastError(
                    f"{item.__name__} has the name of a built-in model. Rename it."
                )
            classes[name] = item
            names.append(name)
        elif not isinstance(item, str):
            raise MetalcastError(
                f"`models` holds {item!r}. Give names, or subclasses of metalcast.Model."
            )
        elif item != HEADLINE:
            names.append(item)
    enabled = load_enabled_models(settings, classes)
    if unknown := [name for name in names if name not in enabled]:
        raise MetalcastError(
            f"There is no enabled model {unknown[0]!r}. Choose from {', '.join(enabled)}."
        )
    return {
        name: model
        for name, model in enabled.items()
        if name in (*(names or enabled), *REQUIRED_MODELS)
    }, names


def _warn(message: str) -> None:
    """Warn at the line that called the API function, which is four frames up."""
    warnings.warn(message, stacklevel=5)
