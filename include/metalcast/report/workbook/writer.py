"""The workbook's sheets, in order."""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from xlsxwriter import Workbook

from metalcast.domain import periods
from metalcast.domain.exposures import TOTAL
from metalcast.file_permissions import write_output_file
from metalcast.home import Home
from metalcast.report import formats
from metalcast.report.workbook import summary
from metalcast.report.workbook.assumptions import write_assumptions
from metalcast.report.workbook.data import WorkbookData, read_workbook_data
from metalcast.report.workbook.worksheet import (
    AMOUNT,
    DAY,
    MONTH,
    PRICE,
    PRICE_CHANGE,
    QUANTITY,
    TEXT,
    Column,
    TableRange,
    WorksheetWriter,
)

_PERIOD_COLUMNS = [
    Column("Period", "period", TEXT),
    Column("Type", "period_type", TEXT),
    Column("Starts", "month", MONTH),
]
_RANGE_95_COLUMNS = [Column("95% low", "lo_95"), Column("95% high", "hi_95")]
SheetFactory = Callable[[str, str, Sequence[int]], WorksheetWriter]


def write_workbook(home: Home, path: Path) -> list[str]:
    """Write the workbook to `path`, and return the warnings printed on each of its sheets."""
    data, content = read_workbook_data(home), io.BytesIO()
    with Workbook(content, {"in_memory": True}) as workbook:

        def add_sheet(name: str, title: str, widths: Sequence[int]) -> WorksheetWriter:
            sheet = WorksheetWriter(workbook, name, title, widths)
            sheet.write_paragraph(f"From the prices of {formats.format_date(data.origin_date)}.")
            for warning in data.warnings:
                sheet.write_paragraph(warning, is_warning=True)
            return sheet

        summary_sheet = add_sheet(
            "Summary", "Metal spend" if data.spend else "Metal prices", [30, *[14] * 7]
        )
        if data.spend:
            summary.write_spend_summary(summary_sheet, data)
            table = _write_spend_sheet(add_sheet, data)
            if months := _find_month_rows(data.spend, "exposure_id", TOTAL):
                summary_sheet.write_chart(
                    f"Total spend by month, {data.book.spend.currency}", table, months, AMOUNT
                )
            summary.write_exposure_summary(summary_sheet, data)
        summary.write_price_summary(summary_sheet, data)
        _write_price_sheets(add_sheet, data)
        _write_changes_sheet(add_sheet, data)
        write_assumptions(add_sheet("Assumptions", "Assumptions", [34, 34, 19, 19, 14, 14]), data)
    write_output_file(path, content.getvalue(), is_confidential=bool(data.book.exposures))
    return data.warnings


def _write_spend_sheet(add_sheet: SheetFactory, data: WorkbookData) -> TableRange:
    columns = [
        Column("Exposure", "exposure_id", TEXT),
        *_PERIOD_COLUMNS,
        Column("Quantity", "quantity", QUANTITY),
        Column("Hedged quantity", "hedged_quantity", QUANTITY),
        *summary.FORECAST_COLUMNS,
        *_RANGE_95_COLUMNS,
        summary.AT_RISK_COLUMN,
        Column("Forecast, unhedged", "unhedged_forecast"),
        Column("At risk, unhedged", "unhedged_at_risk_95"),
        *summary.BUDGET_COLUMNS,
        Column("Fixed", "actual"),
        Column("State", "state", TEXT),
    ]
    widths = [24, 11, 11, 12, 13, 13, *[16] * 11, 11]
    return add_sheet("Spend", f"Spend, {data.book.spend.currency}", widths).write_table(
        columns, data.spend, is_filterable=True
    )


def _write_price_sheets(add_sheet: SheetFactory, data: WorkbookData) -> None:
    columns = [
        Column("Price", "series", TEXT),
        Column("Unit", "unit", TEXT),
        *_PERIOD_COLUMNS,
        Column("Sessions", "sessions_total"),
        Column("Fixed so far", "sessions_fixed"),
        *summary.PRICE_FORECAST_COLUMNS,
        *(column._replace(number_format=PRICE) for column in _RANGE_95_COLUMNS),
        Column("Budget", "budget_price", PRICE),
        summary.BUDGET_COLUMNS[1],
    ]
    rows = [row | data.get_labels(row["series_id"]) for row in data.prices]
    sheet = add_sheet("Prices", "Average prices", [32, 11, 11, 11, 12, 13, 12, *[14] * 7])
    table = sheet.write_table(columns, rows, is_filterable=True)
    chart_sheet = add_sheet("Price charts", "Monthly average prices", [16] * 8)
    for series_id in dict.fromkeys(row["series_id"] for row in rows):
        if months := _find_month_rows(rows, "series_id", series_id):
            title = ", ".join(filter(None, data.get_labels(series_id).values()))
            chart_sheet.write_chart(
                title, table, months, AMOUNT if data.prices[months[-1]]["forecast"] > 100 else PRICE
            )


def _write_changes_sheet(add_sheet: SheetFactory, data: WorkbookData) -> None:
    columns = [
        Column("Spend or price", "series", TEXT),
        Column("Unit", "unit", TEXT),
        _PERIOD_COLUMNS[0],
        Column("Since", "since", TEXT),
        Column("Prices then of", "origin_date_then", DAY),
        Column("Forecast then", "forecast_then", PRICE),
        Column("Forecast now", "forecast_now", PRICE),
        *(column._replace(number_format=PRICE_CHANGE) for column in summary.CAUSE_COLUMNS),
    ]
    rows = [
        row
        | {"since": summary.COMPARISON_LABELS[row["comparison"]]}
        | (
            {"series": row["exposure_id"], "unit": data.book.spend.currency}
            if row["exposure_id"]
            else data.get_labels(row["series_id"])
        )
        for row in data.changes
    ]
    comparison_order = list(summary.COMPARISON_LABELS)
    rows.sort(
        key=lambda r: (
            r["exposure_id"] != TOTAL,
            r["subject_type"],
            r["subject_id"],
            r["period"],
            comparison_order.index(r["comparison"]),
        )
    )
    if rows:
        sheet = add_sheet("Changes", "What has changed", [32, 11, 11, 16, 15, 19, 19, *[17] * 6])
        sheet.write_table(columns, rows, is_filterable=True)


def _find_month_rows(rows: Sequence[Mapping[str, Any]], column: str, value: str) -> range:
    """Return the indices of the monthly `rows` whose `column` is `value`; they are contiguous."""
    indices = [
        index
        for index, row in enumerate(rows)
        if (row[column], row["period_type"]) == (value, periods.MONTH)
    ]
    return range(indices[0], indices[-1] + 1) if indices else range(0)
