"""Views of the models, their shrinkage factors and the latest decomposition."""

from sqlalchemy import Integer, case, literal, select, union_all

from metalcast.warehouse.bi.forecasts import is_forecast
from metalcast.warehouse.bi.view import View, add_updated_at, select_table
from metalcast.warehouse.schema import tables

_decompositions, _values, _state = (
    tables.decompositions.c,
    tables.decomposed_prices.c,
    tables.series_state.c,
)
_columns_by_component = dict(enumerate(_values[*tables.COMPONENT_COLUMNS], 1))
_components_query = union_all(
    *(select(literal(number, Integer).label("component")) for number in _columns_by_component)
)
_component = _components_query.subquery("numbers").c.component
# Unpivots the component columns into one row per component.
_decomposition_query = (
    select(
        *_decompositions["series_id", "origin_date"],
        _values.price_date,
        _component,
        (_component == _decompositions.components).label("is_trend"),
        case(_columns_by_component, value=_component).label("log_value"),
    )
    .select_from(tables.decompositions)
    .join(tables.series_state, _state.series_id == _decompositions.series_id)
    .join(tables.series, tables.series.c.series_id == _decompositions.series_id)
    .join(tables.decomposed_prices, _values.series_id == _decompositions.series_id)
    .join(_component.table, _component <= _decompositions.components)
    .where(is_forecast, _decompositions.origin_date == _state.last_origin_date)
)
_training_query = select(
    *tables.training.c["series_id", "model", "quarter", "horizon", "kept_share"]
)

VIEWS = {
    "bi_models": View(
        "One row per model that a run has used, and one for the headline.",
        ("model",),
        select_table(tables.models),
    ),
    "bi_training": View(
        "One row per series, learned model, quarter and key horizon: the shrinkage factor.",
        ("series_id", "model", "quarter", "horizon"),
        add_updated_at(
            _training_query.where(tables.training.c.kept_share.is_not(None)), tables.training
        ),
    ),
    "bi_decomposition": View(
        "One row per series, date and component, of the window that ends at bi_latest's origin.",
        ("series_id", "price_date", "component"),
        add_updated_at(
            _decomposition_query, tables.decompositions, tables.series_state, tables.series
        ),
    ),
}
