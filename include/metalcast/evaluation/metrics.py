"""Accuracy metrics of matured forecasts, relative to a benchmark."""

from collections.abc import Mapping
from math import isnan
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from metalcast.arrays import Floats
from metalcast.domain.vintages import RANGE_QUANTILES, Rows

# The Diebold-Mariano test needs this many non-overlapping forecast errors.
_MIN_INDEPENDENT_ERRORS = 20
_INTERVAL_COLUMNS = ["pinball", "coverage_80", "coverage_95"]
_LOSS_COLUMNS = [
    *("mse", "mae", "squared_log_error", "benchmark_squared_log_error", "hit_rate"),
    *_INTERVAL_COLUMNS,
]

# A score is None where it is undefined.
Scores = dict[str, float | None]


def compute_losses(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Return `forecasts` with the per-row terms that `score_groups` averages.

    `forecasts` needs the prices `forecast`, `actual` and `no_change`, and the bounds in
    `RANGE_QUANTILES`, which may be NaN. A `benchmark` column replaces `no_change` as the benchmark.
    """
    forecast, actual, no_change = (
        forecasts[name].to_numpy() for name in ("forecast", "actual", "no_change")
    )
    benchmark = np.asarray(forecasts.get("benchmark", no_change))
    agreement = (forecast - no_change) * (actual - no_change)
    losses = {
        "mse": (forecast - actual) ** 2,
        "mae": np.abs(forecast - actual),
        "squared_log_error": np.log(forecast / actual) ** 2,
        "benchmark_squared_log_error": np.log(benchmark / actual) ** 2,
        "hit_rate": np.where(agreement == 0, np.nan, agreement > 0),
    } | compute_interval_losses(forecasts[list(RANGE_QUANTILES)].to_numpy(), actual)
    return pd.concat([forecasts, pd.DataFrame(losses, forecasts.index)], axis=1)


def score_groups(losses: pd.DataFrame, keys: list[str]) -> Rows:
    """Return the keys and the scores of each group, sorted by `keys`.

    `losses` comes from `compute_losses` and is sorted by origin. `keys` must include `horizon`,
    in sessions.
    """
    groups = losses.groupby(keys)
    row_counts = groups.size()
    means = dict(zip(_LOSS_COLUMNS, groups[_LOSS_COLUMNS].mean().to_numpy().T, strict=True))
    columns = {key: row_counts.index.get_level_values(key).tolist() for key in keys}
    differentials = losses["benchmark_squared_log_error"] - losses["squared_log_error"]
    # Splitting one sorted array is much faster than iterating over the groups.
    differentials_by_group = np.split(
        differentials.to_numpy()[groups.ngroup().to_numpy().argsort(kind="stable")],
        row_counts.to_numpy().cumsum(),
    )[:-1]
    p_values = map(
        compute_diebold_mariano_p_value, differentials_by_group, columns["horizon"], strict=True
    )
    scores = {
        "n": row_counts.to_numpy(),
        "mse": means["mse"],
        "mae": means["mae"],
        "r2": 1 - _divide(means["mse"], groups["actual"].var(ddof=0).to_numpy()),
        "mse_ratio": _divide(means["squared_log_error"], means["benchmark_squared_log_error"]),
        "hit_rate": means["hit_rate"],
        "p_value": np.array(list(p_values), float),
    } | {name: means[name] for name in _INTERVAL_COLUMNS}
    for name, values in scores.items():
        columns[name] = [None if isnan(value) else value for value in values.tolist()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def compare_models(forecasts: pd.DataFrame | Mapping[str, Any], benchmark: str) -> Rows:
    """Score each model by horizon against `benchmark`, on the origins common to all models.

    `forecasts` holds one series' matured forecasts, with columns named as in `bi_forecasts`. A
    `benchmark` that is not among its models means the no-change forecast.
    """
    frame = pd.DataFrame(forecasts).drop_duplicates(["model", "horizon", "origin_date"])
    models = frame["model"].unique().tolist()
    frame = frame.assign(
        model=pd.Categorical(frame["model"].astype(str), models),
        no_change=frame["origin_price"],
        benchmark=frame["forecast"].where(frame["model"] == benchmark),
    )
    by_origin = frame.groupby(["horizon", "origin_date"])["benchmark"]
    is_common = by_origin.transform("size") == len(models)
    frame["benchmark"] = by_origin.transform("first").fillna(frame["no_change"])
    losses = compute_losses(frame[is_common].sort_values("origin_date", kind="stable"))
    return [{"model": row["model"]} | row for row in score_groups(losses, ["horizon", "model"])]


def compute_price_errors(forecast: Floats, actual: Floats) -> Scores:
    from sklearn import metrics

    return {
        "mse": metrics.mean_squared_error(actual, forecast),
        "mae": metrics.mean_absolute_error(actual, forecast),
        "r2": metrics.r2_score(actual, forecast),
    }


def compute_diebold_mariano_p_value(differentials: Floats, horizon: int) -> float | None:
    """Test for a positive mean loss differential, with the Harvey-Leybourne-Newbold correction.

    `differentials` is the benchmark's loss minus the model's, [origins], oldest first. Return the
    one-sided p-value, or None if the sample is too small or has no variance.
    """
    count = len(differentials)
    if count < _MIN_INDEPENDENT_ERRORS * horizon:
        return None
    mean = differentials.mean()
    deviations = differentials - mean
    autocovariances = np.correlate(np.append(deviations, np.zeros(horizon - 1)), deviations) / count
    variance = 2 * autocovariances.sum() - autocovariances[0]
    if variance <= 0:
        # The unweighted long-run variance can be negative; with Bartlett weights it cannot.
        variance = 2 * (autocovariances @ (1 - np.arange(horizon) / horizon)) - autocovariances[0]
    if variance <= 0:
        return None
    correction = (count + 1 - 2 * horizon + horizon * (horizon - 1) / count) / count
    # Student's t survival function. Importing `scipy.stats` for it would slow every run.
    return float(stdtr(count - 1, -mean * np.sqrt(correction * count / variance)))


def compute_interval_losses(bounds: Floats, actual: Floats) -> dict[str, Floats]:
    """Return each row's pinball loss on log prices and coverage indicators; NaN without bounds."""
    quantiles = np.array(list(RANGE_QUANTILES.values()))
    errors = np.log(actual[:, None] / bounds)
    lo_80, hi_80, lo_95, hi_95 = bounds.T
    return {
        "pinball": np.maximum(quantiles * errors, (quantiles - 1) * errors).mean(axis=1),
        "coverage_80": np.where(np.isnan(lo_80), np.nan, (lo_80 <= actual) & (actual <= hi_80)),
        "coverage_95": np.where(np.isnan(lo_95), np.nan, (lo_95 <= actual) & (actual <= hi_95)),
    }


def _divide(numerators: Floats, denominators: Floats) -> Floats:
    """Return NaN where the denominator is zero."""
    return numerators / np.where(denominators == 0, np.nan, denominators)
