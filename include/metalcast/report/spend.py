"""The Spend section of the Forecasts page."""

from dataclasses import dataclass
from typing import cast

from sqlalchemy import Connection

from metalcast.domain.catalog import Catalog
from metalcast.domain.exposures import TOTAL
from metalcast.domain.faults import SOURCE_FAULTS, Fault, SeriesState
from metalcast.domain.periods import MONTH, QUARTER, YEAR, Period, to_month_number
from metalcast.report import charts, formats
from metalcast.report.attribution_table import build_attribution_table
from metalcast.report.series_charts import extract_columns, make_month_bands
from metalcast.report.tables import TextTable
from metalcast.spend.rows import SpendRow, get_current_month
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.stores.state import read_faults

_PAST_MONTH_COUNT = 12


@dataclass(frozen=True)
class SpendSection:
    years: list[SpendRow]  # of the total, from the current year
    # The rows whose `detail` is shown as a banner: `years`, and earlier charted open months.
    banner_rows: list[SpendRow]
    figure: charts.Figure | None
    quarters: TextTable
    exposures: TextTable  # for the current year
    changes: TextTable | None  # for the current year
    fault_details: list[str]  # the details of the failed or stale `years`
    # By series id. Exchange rates have no row in the overview.
    rate_failures: dict[str, Fault]


def read_spend_section(
    connection: Connection, catalog: Catalog, has_failed: bool
) -> SpendSection | None:
    """Return the section, or None without spend.

    With `has_failed`, omit the exposures' details, which all repeat the page's notice.
    """
    totals = cast(list[SpendRow], read_view(connection, "bi_spend", exposure_id=TOTAL))
    if not totals:
        return None
    current_month = to_month_number(get_current_month(totals))

    def select_periods(period_type: str, first_month: int) -> list[SpendRow]:
        start, _ = Period.from_month(period_type, first_month).days
        return [r for r in totals if r["period_type"] == period_type and r["month"] >= start]

    years = select_periods(YEAR, current_month)
    months = select_periods(MONTH, current_month - _PAST_MONTH_COUNT)
    current_year = years[0]["period"]
    changes = read_view(
        connection, "bi_changes", subject_type="exposure", subject_id=TOTAL, period=current_year
    )
    return SpendSection(
        years=years,
        banner_rows=[
            *(r for r in months if r["month"] < years[0]["month"] and r["actual"] is None),
            *years,
        ],
        figure=_plot_monthly_spend(months),
        quarters=_build_quarters_table(select_periods(QUARTER, current_month)),
        exposures=_build_exposures_table(
            cast(list[SpendRow], read_view(connection, "bi_spend", period=current_year)),
            catalog,
            with_details=not has_failed,
        ),
        changes=build_attribution_table(changes, decimals=0) if changes else None,
        fault_details=sorted(
            {
                f"{r['detail']}."
                for r in years
                if r["state"] in (SeriesState.FAILED, SeriesState.STALE)
            }
        ),
        rate_failures={
            rate_id: fault
            for rate_id in catalog.list_rate_ids(catalog.list_forecast_ids())
            for fault in read_faults(connection, rate_id)
            if fault.kind in SOURCE_FAULTS
        },
    )


def _plot_monthly_spend(months: list[SpendRow]) -> charts.Figure | None:
    known_months = [row for row in months if row["forecast"] is not None]
    final_months = [row for row in known_months if row["actual"] is not None]
    open_months = [row for row in known_months if row["actual"] is None]
    traces = [
        *make_month_bands(known_months, open_months, 95, 80),
        charts.make_dashes("Budget", *extract_columns(months, "month", "budget"), charts.ORANGE),
        charts.make_dots("Actual", *extract_columns(final_months, "month", "actual"), radius=3.2),
        charts.make_dots(
            "Forecast", *extract_columns(open_months, "month", "forecast"), charts.BLUE, 3.2
        ),
    ]
    return charts.make_figure(traces, 330) if known_months else None


def _format_forecast(row: SpendRow) -> str:
    if row["forecast"] is None:
        return "unknown"
    interval = formats.format_range(row["lo_80"], row["hi_80"], formats.format_amount)
    return f"{formats.format_amount(row['forecast'])}\n{interval}"


def _format_budget(row: SpendRow) -> str:
    odds = formats.format_odds(row["p_above_budget"], is_certain=row["actual"] is not None)
    return formats.format_amount(row["budget"]) + (f"\nodds above: {odds}" if odds else "")


def _build_quarters_table(quarters: list[SpendRow]) -> TextTable:
    column_count = 4 if any(row["budget"] is not None for row in quarters) else 3
    return TextTable(
        ["Quarter", ">Forecast", ">At risk", ">Budget"][:column_count],
        [
            [
                row["period"],
                _format_forecast(row),
                formats.format_amount(row["at_risk_95"]),
                _format_budget(row),
            ][:column_count]
            for row in quarters
        ],
    )


def _build_exposures_table(rows: list[SpendRow], catalog: Catalog, with_details: bool) -> TextTable:
    return TextTable(
        ["Exposure", ">Forecast", ">At risk"],
        [
            [
                f"{row['exposure_id']}\n{_describe_exposure(row, catalog, with_details)}",
                _format_forecast(row),
                formats.format_amount(row["at_risk_95"]),
            ]
            for row in rows
            if row["exposure_id"] != TOTAL
        ],
    )


def _describe_exposure(row: SpendRow, catalog: Catalog, with_detail: bool) -> str:
    series = catalog.series.get(row["series_id"] or "")
    quantity = f"{row['quantity']:,.10g} {series.unit if series else ''}".strip()
    if row["hedged_quantity"]:
        quantity += f", {row['hedged_quantity']:,.10g} hedged"
    name = series.name if series else row["series_id"]
    return "; ".join(filter(None, (name, quantity, row["detail"] if with_detail else "")))
