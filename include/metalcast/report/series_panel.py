"""One series' charts and tables on the Forecasts page."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Connection

from metalcast import clock
from metalcast.domain.catalog import Catalog
from metalcast.domain.observations import OUTPUT_PREFIX
from metalcast.domain.vintages import HEADLINE, Rows
from metalcast.report import formats, series_charts
from metalcast.report.attribution_table import build_attribution_table
from metalcast.report.charts import Figure
from metalcast.report.model_tables import ModelTables, read_model_tables
from metalcast.report.overview import SeriesSummary
from metalcast.report.tables import TextTable, build_months_table, is_open
from metalcast.warehouse.bi.rows import read_view

# How far each chart reaches before the origin.
_PRICE_LOOKBACK = timedelta(days=183)
_FORECAST_LOOKBACK = timedelta(days=95)
_MONTHLY_LOOKBACK = timedelta(days=12 * 31)


@dataclass(frozen=True)
class SeriesPanel:
    figures: dict[str, Figure]
    months: TextTable
    periods: TextTable  # quarters and years
    forward: dict[str, Any] | None  # the row of `bi_forwards`
    changes: TextTable | None
    changes_month: date | None  # the first open month that is not before the origin's
    models: ModelTables
    validations: TextTable


def read_series_panel(
    connection: Connection, catalog: Catalog, summary: SeriesSummary
) -> SeriesPanel:
    series_id, status = summary.series.id, summary.status
    origin: date = status["last_origin_date"] or status["last_price_date"] or clock.get_yesterday()
    read_rows = partial(read_view, connection, series_id=series_id)

    months = read_rows("bi_monthly", ("month", origin - _MONTHLY_LOOKBACK))
    open_months = [row for row in months if is_open(row)]
    # A session without an accepted price can keep an earlier month open indefinitely.
    upcoming_months = [row["month"] for row in open_months if row["month"] >= origin.replace(day=1)]
    changes = read_rows(
        "bi_changes", subject_type="series", period_type="month", month=upcoming_months[:1]
    )
    decimals = formats.count_price_decimals(changes[0]["forecast_now"]) if changes else 0
    periods = read_rows("bi_periods", ("month", origin.replace(month=1, day=1)))
    forward = next(iter(read_rows("bi_forwards")), None)
    recent_forecasts = read_rows(
        "bi_forecasts", ("origin_date", origin - _FORECAST_LOOKBACK), model=HEADLINE, horizon=1
    )

    figures = {}
    if prices := read_rows("bi_prices", ("price_date", origin - _PRICE_LOOKBACK)):
        figures["fan"] = series_charts.plot_fan_chart(prices, read_rows("bi_latest"), forward)
    if months:
        figures["months"] = series_charts.plot_monthly_averages(months)
    if scored_forecasts := [row for row in recent_forecasts if row["actual"]]:
        figures["past"] = series_charts.plot_past_forecasts(scored_forecasts)
    if components := read_rows("bi_decomposition"):
        figures["components"] = series_charts.plot_components(components)

    return SeriesPanel(
        figures=figures,
        months=build_months_table(open_months),
        periods=build_months_table([row for row in periods if is_open(row)], "Period"),
        forward=forward,
        changes=build_attribution_table(changes, decimals) if changes else None,
        changes_month=next(iter(upcoming_months), None),
        models=read_model_tables(connection, series_id, origin),
        validations=_build_validations_table(
            read_view(
                connection, "bi_validations", series_id=catalog.list_ids_with_signals([series_id])
            ),
            catalog,
        ),
    )


def _build_validations_table(rows: Rows, catalog: Catalog) -> TextTable:
    """Summarize the input suite's rows of `bi_validations`, with one table row per series."""
    rows = [row for row in rows if not row["expectation"].startswith(OUTPUT_PREFIX)]
    table_rows = []
    for series_id in dict.fromkeys(row["series_id"] for row in rows):
        checks = [row for row in rows if row["series_id"] == series_id]
        failures = [
            f"{row['rows_failed']} fail “{row['expectation']}”"
            for row in checks
            if not row["success"]
        ]
        result = "; ".join(failures) or f"all {len(checks)} checks pass"
        table_rows.append(
            [
                f"{catalog[series_id].name}\n{series_id}",
                f"{max(row['rows_checked'] for row in checks):,}",
                f"{result}\n{checks[0]['checked_at']:%Y-%m-%d %H:%M} UTC",
            ]
        )
    return TextTable(["Series", ">Prices", "Result"], table_rows)
