"""The contents of the workbook, read in one warehouse transaction."""

from dataclasses import dataclass
from datetime import date

from metalcast.domain.catalog import Series
from metalcast.domain.exposures import TOTAL, Book
from metalcast.domain.periods import MONTH, QUARTER, YEAR
from metalcast.domain.vintages import Rows
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.report import formats
from metalcast.spend.queries import describe_unapplied_settings, read_latest_spend
from metalcast.spend.rows import SpendRow, get_current_month, list_details
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.stores.spend import read_latest_spend_sources

_PERIOD_ORDER = {YEAR: 0, QUARTER: 1, MONTH: 2}


@dataclass(frozen=True)
class WorkbookData:
    origin_date: date
    years: list[str]  # the period names of the current year and the next
    book: Book
    series: dict[str, Series]
    spend: list[SpendRow]  # the total's rows first
    prices: Rows  # of `bi_periods` and `bi_monthly`
    forwards: Rows
    changes: Rows
    sources: Rows  # the origin date and price of each series and rate
    warnings: list[str]

    def get_labels(self, series_id: str) -> dict[str, str]:
        """Return the `series` and `unit` cells of `series_id`."""
        series = self.series.get(series_id) or Series(id=series_id, name=series_id)
        return {"series": series.name, "unit": formats.format_unit(series.currency, series.unit)}


def read_workbook_data(home: Home) -> WorkbookData:
    """Read spend and the prices of its series, or of every series if there is no exposure."""
    with home.warehouse.begin_read() as connection:
        book, spend, *_ = read_latest_spend(connection)
        spend_failure = home.find_spend_failure(connection)
        series_ids = book.series_ids or home.catalog.list_forecast_ids()
        if not (latest := read_view(connection, "bi_latest", series_id=series_ids, horizon=1)):
            raise MetalcastError("There is no forecast to write yet. `metalcast run` makes one.")
        origin = max(row["origin_date"] for row in latest)
        since = ("month", date(origin.year - 1, 1, 1))
        months = read_view(connection, "bi_monthly", since, series_id=series_ids)
        prices = read_view(connection, "bi_periods", since, series_id=series_ids)
        forwards = read_view(connection, "bi_forwards", series_id=series_ids)
        changes = read_view(connection, "bi_changes", period_type=[YEAR, QUARTER])
        unhealthy = read_view(
            connection, "bi_status", series_id=series_ids, state=["stale", "failed"]
        )
        sources = read_latest_spend_sources(connection, TOTAL)
    prices += [row | {"period": f"{row['month']:%Y-%m}", "period_type": MONTH} for row in months]
    prices.sort(key=lambda row: (row["series_id"], _PERIOD_ORDER[row["period_type"]], row["month"]))
    exposure_order = {name: index for index, name in enumerate([TOTAL, *book.exposures])}
    spend.sort(
        key=lambda r: (
            exposure_order[r["exposure_id"]],
            _PERIOD_ORDER[r["period_type"]],
            r["month"],
        )
    )
    details = (
        list_details(spend, TOTAL)
        if spend
        else [f"{r['series_id']} is {r['state']}" for r in unhealthy if r["last_price_date"]]
    )
    warnings = [f"Take care: {detail}." for detail in details]
    if spend_failure and spend:
        spend = [{**row, "state": "failed"} for row in spend]
        warnings = [f"The spend figures are OUT OF DATE. {spend_failure}"]
    elif spend_failure:
        warnings.append(spend_failure)
    warnings += ["These prices are SIMULATED."] if home.settings.simulated else []
    warnings += filter(None, [describe_unapplied_settings(home, book)])
    current_year = get_current_month(spend or months).year
    return WorkbookData(
        origin_date=origin,
        years=[str(current_year), str(current_year + 1)],
        book=book,
        series=home.catalog.series,
        spend=spend,
        prices=prices,
        forwards=forwards,
        changes=[row for row in changes if row["exposure_id"] or row["series_id"] in series_ids],
        sources=sources or [row | {"source_id": row["series_id"]} for row in latest],
        warnings=warnings,
    )
