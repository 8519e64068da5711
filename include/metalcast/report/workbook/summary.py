"""The Summary sheet, which can be read without the others."""

from metalcast.domain.attribution import CAUSES, COMPARISONS
from metalcast.domain.exposures import TOTAL
from metalcast.domain.periods import YEAR
from metalcast.report import formats
from metalcast.report.workbook.data import WorkbookData
from metalcast.report.workbook.worksheet import (
    CHANGE,
    DAY,
    ODDS,
    PRICE,
    SHARE,
    TEXT,
    Column,
    WorksheetWriter,
)
from metalcast.spend.rows import SpendRow, compute_hedged_share

FORECAST_COLUMNS = [
    Column("Forecast", "forecast"),
    Column("80% low", "lo_80"),
    Column("80% high", "hi_80"),
]
PRICE_FORECAST_COLUMNS = [column._replace(number_format=PRICE) for column in FORECAST_COLUMNS]
AT_RISK_COLUMN = Column("At risk, 95%", "at_risk_95")
BUDGET_COLUMNS = [Column("Budget", "budget"), Column("Odds above budget", "p_above_budget", ODDS)]
CAUSE_COLUMNS = [Column(c.replace("_", " ").capitalize(), c, CHANGE) for c in ("change", *CAUSES)]
COMPARISON_LABELS = dict(
    zip(COMPARISONS, ("the run before", "a week ago", "a month ago"), strict=True)
)
_MAX_EXPOSURES = 10
# Excel rounds 16.5% half up and Python to even; the sentences must agree with the cells.
_ROUNDING_EPSILON = 1e-9


def write_spend_summary(sheet: WorksheetWriter, data: WorkbookData) -> None:
    currency = data.book.spend.currency
    years = [r for r in data.spend if r["exposure_id"] == TOTAL and r["period_type"] == YEAR]
    sheet.write_heading("In short")
    for row in years:
        if row["period"] in data.years:
            sheet.write_paragraph(_describe_year(row, currency))
    sheet.write_heading(f"Total spend, {currency}")
    unhedged_column = Column("At risk, unhedged", "unhedged_at_risk_95")
    sheet.write_table(
        [
            Column("Year", "period", TEXT),
            *FORECAST_COLUMNS,
            AT_RISK_COLUMN,
            unhedged_column,
            *BUDGET_COLUMNS,
        ],
        years,
    )
    sheet.write_paragraph(
        "Eight outcomes in ten lie between the 80% low and high. One in twenty exceeds the "
        "forecast by more than the amount at risk."
    )


def write_exposure_summary(sheet: WorksheetWriter, data: WorkbookData) -> None:
    currency, year = data.book.spend.currency, data.years[-1]
    exposure_rows = [
        r for r in data.spend if r["exposure_id"] != TOTAL and r["period"] in data.years
    ]
    by_size = sorted(
        (r for r in exposure_rows if r["period"] == year), key=lambda r: -abs(r["forecast"] or 0)
    )
    largest_ids = [row["exposure_id"] for row in by_size[:_MAX_EXPOSURES]]
    heading = (
        f"The {_MAX_EXPOSURES} largest exposures" if by_size[_MAX_EXPOSURES:] else "By exposure"
    )
    sheet.write_heading(f"{heading}, {currency}")
    label_columns = [Column("Exposure", "exposure_id", TEXT), Column("Year", "period", TEXT)]
    sheet.write_table(
        [*label_columns, *FORECAST_COLUMNS, AT_RISK_COLUMN, Column("Hedged", "hedged", SHARE)],
        [
            {**row, "hedged": compute_hedged_share(row)}
            for name in largest_ids
            for row in exposure_rows
            if row["exposure_id"] == name
        ],
    )
    changes = [
        row | {"label": f"{row['period']}, since {since}"}
        for year in data.years
        for comparison, since in COMPARISON_LABELS.items()
        for row in data.changes
        if (row["exposure_id"], row["period"], row["comparison"]) == (TOTAL, year, comparison)
    ]
    if changes:
        sheet.write_heading(f"Why the forecast has moved, {currency}")
        sheet.write_table([Column("Total for", "label", TEXT), *CAUSE_COLUMNS], changes)


def write_price_summary(sheet: WorksheetWriter, data: WorkbookData) -> None:
    label_columns = [Column("Price", "series", TEXT), Column("Unit", "unit", TEXT)]
    sheet.write_heading("Average prices")
    sheet.write_table(
        [
            *label_columns,
            Column("Year", "period", TEXT),
            *PRICE_FORECAST_COLUMNS,
            Column("Budget", "budget_price", PRICE),
            BUDGET_COLUMNS[1],
        ],
        [
            row | data.get_labels(row["series_id"])
            for row in data.prices
            if row["period"] in data.years
        ],
    )
    if data.forwards:
        sheet.write_heading("The official 3-month price: about what can be locked in")
        columns = [
            Column("Due", "target_date", DAY),
            Column("3-month price", "forward_price", PRICE),
            Column("Forecast of cash then", "forecast", PRICE),
            Column("Odds that cash is higher", "p_above_forward", ODDS),
        ]
        sheet.write_table(
            [*label_columns, *columns],
            [row | data.get_labels(row["series_id"]) for row in data.forwards],
        )


def _describe_year(row: SpendRow, currency: str) -> str:
    if row["forecast"] is None:
        return f"Spend in {row['period']} cannot be forecast: {row['detail']}."
    forecast, low, high, quantile_95 = (
        f"{currency} {_format_rounded(amount)}"
        for amount in (
            row["forecast"],
            row["lo_80"],
            row["hi_80"],
            row["forecast"] + (row["at_risk_95"] or 0),
        )
    )
    is_certain = row["lo_95"] == row["hi_95"]
    text = f"Spend in {row['period']} is fixed at {forecast}."
    if not is_certain:
        text = (
            f"Spend in {row['period']} is forecast at {forecast}, and is likely to lie between "
            f"{low} and {high}. There is one chance in twenty that it exceeds {quantile_95}."
        )
    if row["budget"] is not None and row["p_above_budget"] is not None:
        odds = formats.format_odds(row["p_above_budget"] + _ROUNDING_EPSILON, is_certain)
        budget = _format_rounded(row["budget"])
        text += f" The odds of exceeding the budget of {currency} {budget} are {odds}."
    return text


def _format_rounded(amount: float | None) -> str:
    """Format `amount` with three significant digits, or in millions from 10 million."""
    if amount is None:
        return "unknown"
    return (
        f"{amount / 1e6:,.1f} million"
        if abs(amount) >= 1e7
        else formats.format_amount(float(f"{amount:.3g}"))
    )
