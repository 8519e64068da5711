"""The page's overview: each forecast series' status, faults and latest headline."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.faults import Fault, FaultKind
from metalcast.report import formats
from metalcast.report.leaderboard import KEY_HORIZONS
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.stores.state import read_faults

Row = dict[str, Any]


@dataclass(frozen=True)
class SeriesSummary:
    series: Series
    status: Row  # of `bi_status`
    faults: list[Fault]
    latest: dict[int, Row]  # of `bi_latest`, by horizon

    @property
    def unit(self) -> str:
        return formats.format_unit(self.series.currency, self.series.unit)

    @property
    def drift(self) -> str | None:
        return next((fault.message for fault in self.faults if fault.kind == FaultKind.DRIFT), None)


Overview = dict[str, SeriesSummary]


def read_overview(connection: Connection, catalog: Catalog) -> Overview:
    statuses = {row["series_id"]: row for row in read_view(connection, "bi_status")}
    overview = {
        series_id: SeriesSummary(
            catalog[series_id], statuses[series_id], read_faults(connection, series_id), {}
        )
        for series_id in catalog.list_forecast_ids()
        if series_id in statuses
    }
    for row in read_view(connection, "bi_latest", horizon=KEY_HORIZONS, series_id=list(overview)):
        overview[row["series_id"]].latest[row["horizon"]] = row
    return overview
