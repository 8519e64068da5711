"""Model descriptions, shrinkage factors and each series' latest decomposition."""

from collections.abc import Mapping, Sequence
from datetime import date

from sqlalchemy import Connection, select

from metalcast.arrays import CacheKey, Floats
from metalcast.domain.horizons import KEY_HORIZONS
from metalcast.domain.vintages import Rows
from metalcast.warehouse.bulk_write import insert_rows, replace_rows, upsert_rows
from metalcast.warehouse.schema import tables

# A model, and the first day of the quarter in which its fit is used.
ModelQuarter = tuple[str, date]


def write_models(connection: Connection, enabled_models: Rows) -> None:
    """Write `enabled_models`. Other stored models remain, disabled, because their forecasts do."""
    disabled_flags = {"is_blended": False, "is_on_trial": False, "is_enabled": False}
    stored = connection.execute(select(*tables.models.c["model", "description"])).all()
    rows = {row.model: row._asdict() | disabled_flags for row in stored}
    rows |= {row["model"]: row | {"is_enabled": True} for row in enabled_models}
    replace_rows(connection, tables.models, list(rows.values()))


def read_fit_keys(connection: Connection, series_id: str, since: date) -> dict[ModelQuarter, str]:
    columns = tables.training.c
    query = select(columns.model, columns.quarter, columns.fit_key).where(
        columns.series_id == series_id, columns.quarter >= since, columns.horizon == 1
    )
    return {(model, quarter): key for model, quarter, key in connection.execute(query)}


def write_shrinkage_factors(
    connection: Connection, series_id: str, fits: Mapping[ModelQuarter, tuple[str, Floats | None]]
) -> None:
    """Write `fits`: each has its key and shrinkage factors, [horizons], or None if unvalidated."""
    rows = [
        {"series_id": series_id, "model": model, "quarter": quarter, "horizon": horizon}
        | {"fit_key": key, "kept_share": None if factors is None else float(factors[horizon - 1])}
        for (model, quarter), (key, factors) in fits.items()
        for horizon in KEY_HORIZONS.tolist()
    ]
    upsert_rows(connection, tables.training, rows)


def read_decomposition_key(connection: Connection, series_id: str) -> CacheKey | None:
    columns = tables.decompositions.c
    query = select(columns.origin_date, columns.inputs_key).where(columns.series_id == series_id)
    row = connection.execute(query).first()
    return (row.origin_date, row.inputs_key) if row else None


def write_decomposition(
    connection: Connection, series_id: str, key: CacheKey, days: Sequence[date], components: Floats
) -> None:
    """Replace the series' decomposition. `components` is [components, days], in log prices."""
    delete_decomposition(connection, series_id)
    series_key = {"series_id": series_id}
    decomposition_row = {"origin_date": key[0], "inputs_key": key[1], "components": len(components)}
    insert_rows(connection, tables.decompositions, [series_key | decomposition_row])
    rows = [
        series_key | {"price_date": day} | dict(zip(tables.COMPONENT_COLUMNS, values, strict=False))
        for day, values in zip(days, components.T.tolist(), strict=True)
    ]
    insert_rows(connection, tables.decomposed_prices, rows)


def delete_decomposition(connection: Connection, series_id: str) -> None:
    for table in (tables.decompositions, tables.decomposed_prices):
        connection.execute(table.delete().where(table.c.series_id == series_id))
