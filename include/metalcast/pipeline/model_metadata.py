"""Store model descriptions, shrinkage factors and decompositions for readers of the warehouse."""

from collections.abc import Collection
from datetime import date
from inspect import cleandoc

from sqlalchemy import Connection

from metalcast.domain.periods import get_quarter_start
from metalcast.domain.vintages import HEADLINE
from metalcast.forecasting.cache import WINDOW_KIND
from metalcast.models.registry import is_blended
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.plan import SeriesPlan
from metalcast.warehouse.stores import model_metadata as store
from metalcast.warehouse.stores.cache import clear_cached
from metalcast.warehouse.stores.state import read_state

_HEADLINE_DESCRIPTION = "The blend of the models, weighted by their recent accuracy."


def record_models(connection: Connection, run: RunContext) -> None:
    descriptions = {HEADLINE: _HEADLINE_DESCRIPTION} | {
        name: cleandoc(type(model).__doc__ or "").partition("\n")[0]
        for name, model in run.models.items()
    }
    blended = [name for name in run.models if is_blended(name, run.home.settings)]
    rows = [
        {"model": name, "description": description, "is_blended": name in blended}
        | {"is_on_trial": name not in (HEADLINE, *blended)}
        for name, description in descriptions.items()
    ]
    store.write_models(connection, rows)


def record_training(connection: Connection, plan: SeriesPlan) -> None:
    """Store the shrinkage factors of each new fit behind the plan's pending vintages."""
    predictions = plan.predictions
    origins = {
        (vintage.key.model, get_quarter_start(vintage.key.origin_date)): vintage.origin
        for vintage in plan.pending
        if vintage.key.model != HEADLINE
    }
    first_quarter = min((quarter for _, quarter in origins), default=date.max)
    stored_keys, fits = store.read_fit_keys(connection, plan.series.id, first_quarter), {}
    for (name, quarter), origin in origins.items():
        key = predictions.keys.get_fit_key(name, origin)
        if stored_keys.get((name, quarter)) != key[1] and (
            factors := predictions.read_shrinkage_factors(name, [origin])
        ):
            # An estimated factor is always below 1, so 1 means that nothing was held out.
            fits[name, quarter] = key[1], factors[key] if factors[key].max() < 1 else None
    store.write_shrinkage_factors(connection, plan.series.id, fits)


def record_decomposition(
    connection: Connection, plan: SeriesPlan, missing_models: Collection[str]
) -> None:
    """Store the EEMD at the plan's latest origin, or delete it if no model there used one."""
    walk, origin, series_id = plan.walk, plan.walk.origins[-1], plan.series.id
    if walk.days[origin] != read_state(connection, series_id).last_origin_date:
        return
    used_models = [name for name in walk.list_models_at(origin) if name not in missing_models]
    stored_key = store.read_decomposition_key(connection, series_id)
    if not any(walk.models[name].uses_components for name in used_models):
        if stored_key:
            store.delete_decomposition(connection, series_id)
    elif stored_key != (key := plan.predictions.keys.get_tail_key(origin)):
        components = plan.predictions.get_full_decomposition(origin)
        days = walk.days[origin + 1 - components.shape[1] : origin + 1]
        store.write_decomposition(connection, series_id, key, days, components)
        clear_cached(connection, series_id, WINDOW_KIND)
