"""Views of accuracy."""

from metalcast.warehouse.bi.view import View, select_table
from metalcast.warehouse.schema import tables

VIEWS = {
    "bi_scores": View(
        "One row per series, model, kind, key horizon and window of matured forecasts.",
        ("series_id", "kind", "score_window", "horizon", "model"),
        select_table(tables.scores),
    ),
    "bi_edition_scores": View(
        "The rows of bi_scores, for each edition by itself.",
        ("series_id", "kind", "score_window", "horizon", "model", "edition"),
        select_table(tables.edition_scores),
    ),
    "bi_score_history": View(
        "One row per series, model, kind, key horizon and month in which the targets fell.",
        ("series_id", "model", "kind", "horizon", "month"),
        select_table(tables.score_history),
    ),
    "bi_monthly_scores": View(
        "One row per series, kind and months ahead: monthly forecasts against the last price.",
        ("series_id", "kind", "months_ahead"),
        select_table(tables.monthly_scores),
    ),
}
