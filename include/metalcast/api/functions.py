"""The five functions of `import metalcast`. Only `read` accesses a home."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from metalcast import clock
from metalcast.api import dataframes
from metalcast.api.forecaster import Forecaster, ModelChoice, parse_settings
from metalcast.decomposition import eemd
from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.errors import MetalcastError
from metalcast.evaluation.metrics import compare_models

Settings = Mapping[str, Mapping[str, Any]]


def decompose(prices: pd.Series, *, settings: Settings | None = None) -> pd.DataFrame:
    """Return the EEMD of `prices`: a column per component, highest frequency first.

    The columns add up to the prices. Each value also depends on later prices, so training or
    testing a model on them leaks the future; `backtest` decomposes anew at every origin.
    """
    values = pd.Series(dict(dataframes.read_rows(prices, "prices", is_price=False)))
    options = parse_settings(settings).eemd
    index = pd.DatetimeIndex(values.index, name=prices.index.name)
    if len(values) < 2 * options.components:
        raise MetalcastError(
            f"`prices` has {len(values)} values, too few to decompose. Give a longer series."
        )
    names = [*(f"component_{number}" for number in range(1, options.components)), "trend"]
    return pd.DataFrame(
        eemd.decompose(values.to_numpy(), options).T,
        index.as_unit(getattr(prices.index, "unit", "s")),
        names,
    )


def forecast(
    prices: pd.Series,
    close: pd.Series | None = None,
    against: pd.Series | None = None,
    calendar: str | None = None,
    models: ModelChoice = None,
    *,
    inputs: Mapping[str, pd.Series] | None = None,
    disruptions: Iterable[date | str] = (),
    settings: Settings | None = None,
) -> pd.DataFrame:
    """Forecast from the latest price as a nightly run would, in the columns of `bi_forecasts`.

    Args:
        prices: Daily prices, indexed by date. The dates are checked as `metalcast import` checks
            them, and the prices are validated as in the pipeline. A warning names any left out.
        close: The same market's evening closes, from which nearly all of the skill comes.
        against: What the close is compared to, if not `prices`: the 3-month price for a cash one.
        calendar: weekdays, daily, london, lme or shanghai. By default daily if `prices` has
            all seven days, and otherwise weekdays.
        models: The models to run, by name or as subclasses of `Model`; all by default. no_change,
            late_close and the headline are always included.
        inputs: Further series for the models, by name. Date each value by the day it was known.
            A value indexed by a period is dated by that period's last day.
        disruptions: Sessions without a valid price.
        settings: Tables of `metalcast.toml`, such as `{"training": {"epochs": 8}}`.
            Under "series", an argument or input takes `fixing_time`, `timezone` and `calendar`.

    Raises:
        MetalcastError: An argument is invalid, or a blended or requested model failed.
    """
    return Forecaster(
        prices, close, against, calendar, models, inputs, disruptions, settings, clock.get_now()
    ).forecast_latest()


def backtest(
    prices: pd.Series,
    start: date | str,
    end: date | str | None = None,
    close: pd.Series | None = None,
    against: pd.Series | None = None,
    calendar: str | None = None,
    models: ModelChoice = None,
    *,
    inputs: Mapping[str, pd.Series] | None = None,
    disruptions: Iterable[date | str] = (),
    settings: Settings | None = None,
) -> pd.DataFrame:
    """Return what `forecast` gives at each origin from `start` to `end`, with the actuals.

    The horizons are 1, 5, 21 and 63. The other arguments are those of `forecast`.
    """
    first = dataframes.parse_date(start, "start")
    last = date.max if end is None else dataframes.parse_date(end, "end")
    forecaster = Forecaster(
        prices, close, against, calendar, models, inputs, disruptions, settings, clock.get_now()
    )
    return forecaster.backtest(first, last)


def scores(rows: pd.DataFrame, benchmark: str = "no_change") -> pd.DataFrame:
    """Return the metrics of `bi_scores`, in a row per series, model and horizon.

    `rows` come from `backtest` or `read("forecasts")`. All their models are scored on the origins
    that they share, and `mse_ratio` and `p_value` compare each with `benchmark`.
    """
    required_columns = {"model", "origin_date", "horizon", "origin_price", "forecast", "actual"}
    if missing := required_columns - set(getattr(rows, "columns", ())):
        raise MetalcastError(
            f"`rows` is missing the columns {', '.join(sorted(missing))}. Give it the result of "
            '`backtest` or `read("forecasts")`.'
        )
    rows = rows.assign(**{name: np.nan for name in RANGE_QUANTILES if name not in rows})
    rows = rows.assign(series_id=rows.get("series_id", "prices")).dropna(subset="actual")
    for flag in {"is_late", "is_withdrawn"} & set(rows.columns):
        rows = rows[~rows[flag].astype(bool)]
    if rows.duplicated(["series_id", "model", "origin_date", "horizon"]).any():
        raise MetalcastError(
            "`rows` has several forecasts for one model, origin and horizon. Keep one of each, "
            "and give each series a `name` of its own."
        )
    score_rows = []
    for series_id, series_rows in rows.groupby("series_id"):
        if benchmark not in ("no_change", *series_rows["model"]):
            raise MetalcastError(
                f"`rows` has no matured forecast of {benchmark!r} for {series_id}. Choose the "
                f"benchmark from {', '.join(series_rows['model'].unique())}."
            )
        columns = {name: series_rows[name].to_numpy() for name in required_columns} | {
            name: series_rows[name].to_numpy(float) for name in RANGE_QUANTILES
        }
        score_rows += [{"series_id": series_id} | row for row in compare_models(columns, benchmark)]
    if not score_rows:
        raise MetalcastError(
            "`rows` has no origin with an actual that all its models have forecast. Backtest "
            "earlier origins, or leave out a model."
        )
    frame = pd.DataFrame(score_rows)
    return frame.astype(dict.fromkeys(frame.columns[4:], float))


def read(view: str, series: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Read `view`, such as "latest", from the configured warehouse; `series` filters its rows."""
    from metalcast.home import open_home_read_only
    from metalcast.settings import load_settings
    from metalcast.warehouse.bi.rows import get_view_types, resolve_view_name, stream_view

    name, filters = resolve_view_name(view), {}
    home = open_home_read_only(load_settings(), name)
    column_types = get_view_types(name)
    if series is not None:
        if "series_id" not in column_types:
            raise MetalcastError(f"The view {view} has no series. Leave out `series`.")
        ids = [series] if isinstance(series, str) else series
        filters["series_id"] = [home.catalog[series_id].id for series_id in ids]
    with home.warehouse.begin_read() as connection:
        return dataframes.build_typed_frame(
            list(map(tuple, stream_view(connection, name, None, None, **filters))), column_types
        )
