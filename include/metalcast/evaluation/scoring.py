"""Scoring of a series' stored forecasts against its accepted prices."""

import pandas as pd
from sqlalchemy import Connection

from metalcast.arrays import Dates, Floats
from metalcast.domain.editions import Edition
from metalcast.domain.faults import FaultKind
from metalcast.domain.vintages import HEADLINE, Rows
from metalcast.evaluation.drift import describe_drift
from metalcast.evaluation.metrics import compute_losses, score_groups
from metalcast.warehouse.bulk_write import replace_rows
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.prices import read_monthly_actuals, read_prices
from metalcast.warehouse.stores.scoring_inputs import read_scoring_inputs
from metalcast.warehouse.stores.state import read_faults, set_fault

_WINDOW_ORIGINS = 250
_SESSIONS_PER_MONTH = 21
_GROUP_KEYS = ["model", "kind", "horizon"]


def write_scores(connection: Connection, series_id: str) -> None:
    """Recompute the series' four score tables and its drift fault. Only changes are written."""
    inputs = read_scoring_inputs(connection, series_id, update_cache=True)
    prices = read_prices(connection, series_id).filter_accepted()
    losses = compute_losses(join_actuals(inputs.daily, prices.dates, prices.values))
    current_losses = losses[losses["is_current"]]
    monthly = join_actuals(inputs.monthly, *read_monthly_actuals(connection, series_id))
    for table, rows in (
        (tables.scores, _score_windows(current_losses, _GROUP_KEYS)),
        (tables.edition_scores, _score_windows(losses, ["edition", *_GROUP_KEYS])),
        (tables.score_history, _score_by_target_month(current_losses)),
        (tables.monthly_scores, _score_monthly_averages(monthly)),
    ):
        replace_rows(connection, table, rows, series_id=series_id)
    _update_drift_fault(connection, series_id, losses)


def join_actuals(forecasts: pd.DataFrame, dates: Dates, prices: Floats) -> pd.DataFrame:
    """Return the forecasts whose `target_date` is in `dates`, with its price as `actual`."""
    indices = pd.Index(dates).get_indexer(pd.Index(forecasts["target_date"]))
    return forecasts[indices >= 0].assign(actual=prices[indices[indices >= 0]])


def _score_windows(losses: pd.DataFrame, keys: list[str]) -> Rows:
    windows = {"all": losses, f"last_{_WINDOW_ORIGINS}": losses.groupby(keys).tail(_WINDOW_ORIGINS)}
    return [
        row | {"score_window": name}
        for name, window in windows.items()
        for row in score_groups(window, keys)
    ]


def _score_by_target_month(losses: pd.DataFrame) -> Rows:
    months = losses["target_date"].to_numpy("M8[M]")
    rows = score_groups(losses.assign(month=months), ["month", *_GROUP_KEYS])
    return [row | {"month": row["month"].date()} for row in rows]


def _score_monthly_averages(forecasts: pd.DataFrame) -> Rows:
    target_months = forecasts["target_date"].to_numpy("M8[M]")
    months_ahead = (target_months - forecasts["origin_date"].to_numpy("M8[M]")).astype(int)
    # The horizon sets the number of lags in the Diebold-Mariano test.
    forecasts = forecasts.assign(
        months_ahead=months_ahead, horizon=(months_ahead + 1) * _SESSIONS_PER_MONTH
    )
    return score_groups(compute_losses(forecasts), ["kind", "months_ahead", "horizon"])


def _update_drift_fault(connection: Connection, series_id: str, losses: pd.DataFrame) -> None:
    """Use only the evening edition, since a day without quotes would look like lost accuracy."""
    next_day_losses = losses[
        (losses["model"] == HEADLINE)
        & (losses["edition"] == Edition.EVENING.value)
        & (losses["horizon"] == 1)
    ].drop_duplicates("origin_date")
    is_active = any(fault.kind == FaultKind.DRIFT for fault in read_faults(connection, series_id))
    set_fault(connection, series_id, FaultKind.DRIFT, describe_drift(next_day_losses, is_active))
