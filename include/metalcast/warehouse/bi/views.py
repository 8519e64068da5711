"""The registry of public `bi_` views. They only select and join; Python computes the values."""

from metalcast.warehouse.bi import (
    catalog,
    forecasts,
    model_metadata,
    periods,
    prices,
    runs,
    scores,
    spend,
    status,
)

VIEWS = {
    **catalog.VIEWS,
    **prices.VIEWS,
    **forecasts.VIEWS,
    **periods.VIEWS,
    **spend.VIEWS,
    **scores.VIEWS,
    **model_metadata.VIEWS,
    **status.VIEWS,
    **runs.VIEWS,
}
