"""Views of prices, accepted or not."""

from sqlalchemy import (
    and_,
    select,
)

from metalcast.warehouse.bi.view import View, add_updated_at, select_table
from metalcast.warehouse.schema import tables as t

VIEWS = {
    "bi_prices": View(
        "One row per accepted price.", ("series_id", "price_date"), select_table(t.prices)
    ),
    "bi_price_revisions": View(
        "One row per price ever received or decided on, superseded and undone ones included.",
        ("series_id", "price_date", "batch", "price"),
        add_updated_at(
            select(
                *t.observations.c["series_id", "price_date", "price", "source", "decision", "note"],
                *t.observations.c["recorded_at", "batch"],
                t.deliveries.c.undone_at,
            ).join_from(
                t.observations,
                t.deliveries,
                and_(
                    *(
                        t.observations.c[name] == t.deliveries.c[name]
                        for name in ("series_id", "batch")
                    )
                ),
            ),
            t.deliveries,
        ),
    ),
    "bi_quarantine": View(
        "One row per price that is held or set aside, and so reaches no model.",
        ("series_id", "price_date", "price"),
        add_updated_at(
            select(
                *t.quarantine.c[
                    "series_id", "price_date", "price", "source", "reason", "needs_review"
                ]
            ),
            t.quarantine,
        ),
    ),
    "bi_validations": View(
        "One row per series and expectation: the latest result of the input or output suite.",
        ("series_id", "expectation"),
        select_table(t.validations),
    ),
}
