"""Detection of a recent loss of accuracy in the next-day headline."""

import pandas as pd

_RECENT_ORIGINS = 60
_BASELINE_ORIGINS = 250
# Hysteresis: the first threshold of each pair raises the fault, and the second keeps it active.
_MAX_RATIO_INCREASES = (0.4, 0.2)
_MIN_COVERAGES = (0.84, 0.89)


def describe_drift(losses: pd.DataFrame, is_active: bool) -> str | None:
    """Return the drift fault's message, or None if accuracy is as usual.

    Args:
        losses: From `compute_losses`, one row per origin, oldest first.
        is_active: Whether the series has the drift fault already.
    """
    if len(losses) < 2 * _RECENT_ORIGINS:
        return None
    recent = losses.tail(_RECENT_ORIGINS)
    recent_ratio = _compute_mse_ratio(recent)
    baseline_ratio = _compute_mse_ratio(losses.iloc[:-_RECENT_ORIGINS].tail(_BASELINE_ORIGINS))
    if baseline_ratio and recent_ratio > baseline_ratio + _MAX_RATIO_INCREASES[is_active]:
        return (
            f"next-day squared error is {recent_ratio:.2f} of no-change's over the last "
            f"{_RECENT_ORIGINS} origins, against {baseline_ratio:.2f} before"
        )
    if (coverage := recent["coverage_95"].mean()) < _MIN_COVERAGES[is_active]:
        return f"the next-day 95% range held {coverage:.0%} of the last {_RECENT_ORIGINS} prices"
    return None


def _compute_mse_ratio(losses: pd.DataFrame) -> float:
    """Return the squared log error relative to no-change's, or 0 if the price never moved."""
    benchmark_error = losses["benchmark_squared_log_error"].sum()
    return float(losses["squared_log_error"].sum() / benchmark_error) if benchmark_error else 0.0
