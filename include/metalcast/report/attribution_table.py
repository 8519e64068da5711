"""Rows of `bi_changes` as a table of causes."""

from metalcast.domain.attribution import CAUSES, MONTH, PREVIOUS_RUN, WEEK
from metalcast.domain.vintages import Rows
from metalcast.report.tables import TextTable

_COMPARISON_LABELS = {PREVIOUS_RUN: "The last run", WEEK: "A week ago", MONTH: "A month ago"}
_CAUSE_LABELS = {
    "fixing": "New fixings",
    "late_move": "Quoted since",
    "models": "Models",
    "exchange_rate": "Exchange rate",
    "settings": "Settings",
}


def build_attribution_table(changes: Rows, decimals: int) -> TextTable:
    """Build the table of one subject and period, omitting causes that round to zero.

    Comparisons are columns and causes are rows, so that the table fits a phone screen.
    """
    rows = [row for name in _COMPARISON_LABELS for row in changes if row["comparison"] == name]

    def format_cells(column: str, sign: str = "+") -> list[str]:
        values = (round(row[column], decimals) for row in rows)
        return [f"{value:{sign},.{decimals}f}" if value else "0" for value in values]

    return TextTable(
        ["Compared with", *(f">{_COMPARISON_LABELS[row['comparison']]}" for row in rows)],
        [
            ["Its last fixing", *(str(row["origin_date_then"]) for row in rows)],
            ["Forecast then", *format_cells("forecast_then", sign="")],
            *(
                [_CAUSE_LABELS[cause], *format_cells(cause)]
                for cause in CAUSES
                if any(round(row[cause], decimals) for row in rows)
            ),
            ["Whole change", *format_cells("change")],
            ["Forecast now", *format_cells("forecast_now", sign="")],
        ],
    )
