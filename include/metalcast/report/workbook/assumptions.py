"""The Assumptions sheet: the settings, prices and method behind the figures."""

from datetime import date

from metalcast.report.workbook.data import WorkbookData
from metalcast.report.workbook.worksheet import (
    DAY,
    MONTH,
    PRICE,
    QUANTITY,
    RATE,
    TEXT,
    Column,
    WorksheetWriter,
)

_METHOD_PARAGRAPHS = (
    "A month's spend is its unhedged quantity at the pricing month's average price, plus its "
    "hedges at their prices, plus the premium on the whole quantity. Sales are negative.",
    "All three are converted at the pricing month's average ECB reference rate. Rates are forecast "
    "to stay where they are, and currency hedges are not counted.",
    "Beyond about three months a price is forecast to stay level. Its range keeps widening.",
    "Ranges come from simulated paths on which all prices and rates move together as they did in "
    "the past five years. Forecasts add up over periods and exposures; ranges do not.",
    "Past months are valued on today's quantities and terms, so they can differ from the invoices.",
    "Changes are split into the fixing (new official prices), the late move (prices quoted after "
    "the fixing), the models, the exchange rate and the settings, in that order.",
)


def write_assumptions(sheet: WorksheetWriter, data: WorkbookData) -> None:
    exposures, name_column = data.book.exposures, Column("Exposure", "name", TEXT)
    series_columns = [Column("Price", "series", TEXT), Column("Unit", "unit", TEXT)]
    quantity_column = Column("Quantity a month", "quantity", QUANTITY)
    tables = {
        "Newest prices and rates used": (
            [
                *series_columns,
                Column("Date", "origin_date", DAY),
                Column("Value", "origin_price", RATE),
            ],
            [row | data.get_labels(row["source_id"]) for row in data.sources],
        ),
        "Exposures": (
            [
                name_column,
                *series_columns,
                quantity_column,
                Column("Premium", "premium", PRICE),
                Column("Priced in", "pricing", TEXT),
            ],
            [
                dict(exposure) | data.get_labels(exposure.series) | {"name": name}
                for name, exposure in exposures.items()
            ],
        ),
        "Months with another quantity": (
            [name_column, Column("Month", "month", MONTH), quantity_column],
            [
                {"name": name, "month": _parse_month(month), "quantity": amount}
                for name, exposure in exposures.items()
                for month, amount in sorted(exposure.quantities.items())
            ],
        ),
        "Hedges": (
            [
                name_column,
                Column("From", "first", MONTH),
                Column("To", "last", MONTH),
                quantity_column,
                Column("Price", "price", PRICE),
            ],
            [
                dict(hedge)
                | {
                    "name": name,
                    "first": _parse_month(hedge.first),
                    "last": _parse_month(hedge.last),
                }
                for name, exposure in exposures.items()
                for hedge in exposure.hedges
            ],
        ),
        f"Budgets, {data.book.spend.currency}": (
            [Column("Period", "period", TEXT), Column("Budget", "budget")],
            [
                {"period": period, "budget": amount}
                for period, amount in sorted(data.book.spend.budgets.items())
            ],
        ),
    }
    for heading, (columns, rows) in tables.items():
        if rows:
            sheet.write_heading(heading)
            sheet.write_table(columns, rows)
    sheet.write_heading("Method")
    for paragraph in _METHOD_PARAGRAPHS:
        sheet.write_paragraph(paragraph)


def _parse_month(month: str) -> date:
    return date.fromisoformat(f"{month}-01")
