"""Comparison of stored forecasts against a chosen benchmark model, on common origins."""

from metalcast.domain.editions import Edition
from metalcast.domain.vintages import HEADLINE, Rows
from metalcast.errors import MetalcastError
from metalcast.evaluation.metrics import compare_models
from metalcast.evaluation.scoring import join_actuals
from metalcast.home import Home
from metalcast.warehouse.stores.prices import read_prices
from metalcast.warehouse.stores.scoring_inputs import read_scoring_inputs


def compare_stored_forecasts(
    home: Home, series_ids: list[str], models: list[str], benchmark: str
) -> Rows:
    """Return rows like those of `bi_edition_scores`. An empty `models` selects every model."""
    rows: Rows = []
    stored_models: set[str] = set()
    # The no-change forecast is the origin's price, which every row has.
    required_models = {*models, benchmark} - {"no_change"}
    for series_id in series_ids:
        with home.warehouse.begin_read() as connection:
            forecasts = read_scoring_inputs(connection, series_id).daily
            prices = read_prices(connection, series_id).filter_accepted()
        stored_models.update(forecasts["model"].unique())
        if models:
            forecasts = forecasts[forecasts["model"].isin([*models, benchmark])]
        matured = (
            join_actuals(forecasts, prices.dates, prices.values)
            .rename(columns={"no_change": "origin_price"})
            .sort_values("model", key=lambda model: model == HEADLINE, kind="stable")
        )
        for (kind, edition), group in matured.groupby(["kind", "edition"]):
            if required_models <= set(group["model"].unique()):
                keys = {"series_id": series_id, "kind": kind, "edition": Edition(str(edition))}
                rows += [row | keys for row in compare_models(group, benchmark)]
    if unknown_models := required_models - stored_models:
        raise MetalcastError(
            f"There are no forecasts of a model {min(unknown_models)!r}. Choose from "
            f"{', '.join(sorted(stored_models)) or 'none yet'}, or add some with "
            "`metalcast backtest`."
        )
    return rows
