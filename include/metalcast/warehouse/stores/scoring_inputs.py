"""The stored forecasts of a series that count in its scores, as data frames.

Reading years of forecasts row by row is slow, so each quarter of origins is cached as one record
array. Vintages are immutable, so the ids of those not withdrawn determine a quarter's content, and
they form its cache key.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Select, Table, Text, case, cast, func, select

from metalcast.arrays import Booleans, CacheKey, compute_fingerprint
from metalcast.domain.editions import Edition
from metalcast.domain.horizons import KEY_HORIZONS
from metalcast.domain.periods import get_quarter_start
from metalcast.domain.vintages import BACKTEST, LIVE, RANGE_QUANTILES
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.cache import clear_cached, read_cached, write_cached

CACHE_KIND = "scoring_inputs"
# Part of the cache key. Increase it with any change to which forecasts are selected.
_CACHE_VERSION = 1
_KINDS = [BACKTEST, LIVE]
_EDITIONS = [edition.value for edition in Edition]
# `model`, `kind` and `edition` are indices into lists of names.
_RECORD_DTYPE = np.dtype(
    [
        ("model", "i2"),
        ("kind", "i1"),
        ("edition", "i1"),
        ("origin_date", "M8[s]"),
        ("horizon", "i1"),
        ("target_date", "M8[s]"),
        *((name, "f8") for name in ("no_change", "forecast", *RANGE_QUANTILES)),
        ("is_monthly", "?"),
        ("is_current", "?"),
    ]
)
_vintages, _forecasts = tables.vintages.c, tables.forecasts.c


class ScoringInputs(NamedTuple):
    """For each model, kind, edition, origin and target, the last forecast that was not late.

    Both frames have the columns of `_RECORD_DTYPE` and are sorted by origin. `is_current` marks
    the edition that counts in `bi_scores`. Models without prediction intervals have NaN bounds.
    """

    daily: pd.DataFrame
    # Current editions only. `target_date` is the first day of the month.
    monthly: pd.DataFrame


def read_scoring_inputs(
    connection: Connection, series_id: str, *, update_cache: bool = False
) -> ScoringInputs:
    """Read the series' forecasts to score. `update_cache` needs a write transaction."""
    query = select(_vintages.model).where(_vintages.series_id == series_id).distinct()
    models = sorted(connection.scalars(query))
    keys = _compute_cache_keys(connection, series_id, models)
    contents = read_cached(connection, series_id, CACHE_KIND, keys)
    for key in set(keys) - contents.keys():
        quarter_start = key[0]
        contents[key] = _read_quarter(connection, series_id, quarter_start, models).tobytes()
        if update_cache:
            clear_cached(connection, series_id, CACHE_KIND, quarter_start)
            write_cached(connection, series_id, CACHE_KIND, {key: contents[key]})
    records = np.frombuffer(b"".join(contents[key] for key in keys), _RECORD_DTYPE)
    is_monthly = records["is_monthly"]
    return ScoringInputs(
        daily=_build_frame(records, ~is_monthly, models),
        monthly=_build_frame(records, is_monthly & records["is_current"], models),
    )


def _build_frame(records: NDArray[np.void], mask: Booleans, models: list[str]) -> pd.DataFrame:
    selected = records.compress(mask)
    columns: dict[str, Any] = {name: selected[name] for name in _RECORD_DTYPE.names or ()}
    for name, categories in (("model", models), ("kind", _KINDS), ("edition", _EDITIONS)):
        columns[name] = pd.Categorical.from_codes(columns[name], pd.Index(categories))
    return pd.DataFrame(columns, copy=False)


def _compute_cache_keys(
    connection: Connection, series_id: str, models: list[str]
) -> list[CacheKey]:
    """Return a key for each quarter with a vintage that is not withdrawn, oldest first."""
    # One string per origin is several times faster to fetch than one row per vintage.
    query = (
        select(_vintages.origin_date, func.aggregate_strings(cast(_vintages.id, Text), " "))
        .where(_vintages.series_id == series_id, ~_vintages.is_withdrawn)
        .group_by(_vintages.origin_date)
        .order_by(_vintages.origin_date)
    )
    ids_by_quarter: dict[date, list[str]] = defaultdict(list)
    for origin_date, vintage_ids in connection.execute(query):
        ids_by_quarter[get_quarter_start(origin_date)] += vintage_ids.split()
    layout = compute_fingerprint(_CACHE_VERSION, _RECORD_DTYPE.descr, KEY_HORIZONS, models)
    return [
        (quarter_start, compute_fingerprint(layout, " ".join(sorted(vintage_ids))))
        for quarter_start, vintage_ids in ids_by_quarter.items()
    ]


def _read_quarter(
    connection: Connection, series_id: str, quarter_start: date, models: list[str]
) -> NDArray[np.void]:
    """Read the records of one quarter's origins from the forecast tables."""

    def build_query(table: Table, target_column: str, no_change: ColumnElement[Any]) -> Select[Any]:
        return (
            select(
                _encode_names(_vintages.model, models),
                _encode_names(_vintages.kind, _KINDS),
                _encode_names(_vintages.edition, _EDITIONS),
                cast(_vintages.origin_date, Text),
                _forecasts.horizon,
                cast(table.c[target_column], Text),
                no_change,
                *table.c["forecast", *RANGE_QUANTILES],
            )
            .join_from(tables.vintages, table)
            .where(
                _vintages.series_id == series_id,
                _vintages.origin_date.between(
                    quarter_start, quarter_start + relativedelta(months=3, days=-1)
                ),
                ~_vintages.is_withdrawn,
                ~_forecasts.is_late,
            )
            .order_by(_vintages.id)
        )

    daily_query = build_query(tables.forecasts, "target_date", _vintages.origin_price).where(
        _forecasts.horizon.in_(KEY_HORIZONS.tolist())
    )
    # A monthly forecast is late if the first session that it treats as open was already fixed.
    monthly_query = build_query(
        tables.monthly_forecasts, "month", tables.monthly_forecasts.c.no_change
    ).join(tables.forecasts, (_forecasts.vintage_id == _vintages.id) & (_forecasts.horizon == 1))
    rows = [
        (*row, query is monthly_query, False)
        for query in (daily_query, monthly_query)
        for row in connection.execute(query).all()
    ]
    return _drop_superseded(np.array(rows, _RECORD_DTYPE))


def _encode_names(column: ColumnElement[str], names: Sequence[str]) -> ColumnElement[int]:
    return case({name: index for index, name in enumerate(names)}, value=column)


def _drop_superseded(records: NDArray[np.void]) -> NDArray[np.void]:
    """Keep each edition's last record and set `is_current`. `records` is in order of vintage id."""
    key = ["is_monthly", "model", "kind", "origin_date", "horizon", "target_date"]
    group_ids = pd.DataFrame({name: records[name] for name in key}).groupby(key).ngroup().to_numpy()
    positions = pd.Series(range(len(records)))
    latest = positions.groupby(group_ids * len(_EDITIONS) + records["edition"], sort=False).max()
    records, group_ids = records[latest], group_ids[latest]
    # The live edition served last counts. A backtest's editions may be written in any order.
    ranks = latest.where(records["kind"] == _KINDS.index(LIVE), records["edition"])
    records["is_current"] = ranks == ranks.groupby(group_ids).transform("max")
    return np.asarray(records[records["origin_date"].argsort(kind="stable")])
