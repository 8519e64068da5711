"""A writer that appends to a worksheet. Cells are typed, so text is never read as a formula."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple

# Excel number formats.
TEXT, DAY, MONTH, SHARE = "@", "d mmm yyyy", "mmm yyyy", "0%"
AMOUNT, CHANGE, PRICE, QUANTITY = "#,##0", "+#,##0;-#,##0;0", "#,##0.00", "#,##0.0"
RATE, PRICE_CHANGE = "#,##0.0000", "+#,##0.00;-#,##0.00;0.00"
# The probability of an uncertain event is never rounded to 0% or 100%.
ODDS = '[<0.01]"<1%";[>0.99]">99%";0%'
_DARK_BLUE, _LIGHT_BLUE, _WARNING_RED = "#1F3A5F", "#8FA9C9", "#B3261E"
_LINE_HEIGHT = 15
_CHART_ROWS = 15


class Column(NamedTuple):
    header: str
    key: str
    number_format: str = AMOUNT


class TableRange(NamedTuple):
    """The position of a table's data rows in the workbook."""

    sheet_name: str
    first_row: int
    keys: list[str]

    def get_cell_range(self, key: str, rows: range) -> list[Any]:
        """Return XlsxWriter's range of column `key`, for `rows` counted from the first."""
        column = self.keys.index(key)
        return [
            self.sheet_name,
            self.first_row + rows[0],
            column,
            self.first_row + rows[-1],
            column,
        ]


class WorksheetWriter:
    def __init__(self, workbook: Any, name: str, title: str, widths: Sequence[int]) -> None:
        self._workbook, self._sheet, self._widths = workbook, workbook.add_worksheet(name), widths
        self._get_format = cache(lambda **options: workbook.add_format(options))
        self._sheet.hide_gridlines(2)
        self._sheet.set_paper(9)  # A4
        self._sheet.fit_to_pages(1, 0)
        self._sheet.set_footer("&L&A&RPage &P of &N")
        if sum(widths) > 130:
            self._sheet.set_landscape()
        for column, width in enumerate(widths):
            self._sheet.set_column(column, column, width)
        self._sheet.write_string(
            0, 0, title, self._get_format(bold=True, font_size=16, font_color=_DARK_BLUE)
        )
        self._sheet.set_row(0, 24)
        self._next_row = 1

    def write_paragraph(self, text: str, is_warning: bool = False) -> None:
        colour = _WARNING_RED if is_warning else "black"
        cell_format = self._get_format(
            text_wrap=True, valign="top", bold=is_warning, font_color=colour
        )
        self._sheet.merge_range(
            self._next_row, 0, self._next_row, len(self._widths) - 1, "", cell_format
        )
        self._sheet.write_string(self._next_row, 0, text, cell_format)
        self._sheet.set_row(self._next_row, _LINE_HEIGHT * (1 + len(text) // sum(self._widths)))
        self._next_row += 1

    def write_heading(self, text: str) -> None:
        cell_format = self._get_format(bold=True, font_size=12, font_color=_DARK_BLUE)
        self._sheet.write_string(self._next_row + 1, 0, text, cell_format)
        self._next_row += 2

    def write_table(
        self,
        columns: Sequence[Column],
        rows: Sequence[Mapping[str, Any]],
        is_filterable: bool = False,
    ) -> TableRange:
        """Append a table. `is_filterable` adds an autofilter and freezes the header row."""
        header_row = self._next_row + (1 if is_filterable else 0)
        self._sheet.set_row(header_row, 2 * _LINE_HEIGHT + 2)
        for column_index, column in enumerate(columns):
            align = "left" if column.number_format in (TEXT, MONTH) else "right"
            header_format = self._get_format(
                bold=True,
                font_color="white",
                bg_color=_DARK_BLUE,
                text_wrap=True,
                valign="vcenter",
                align=align,
                indent=1,
            )
            self._sheet.write_string(header_row, column_index, column.header, header_format)
            for row_index, row in enumerate(rows, header_row + 1):
                self._write_cell(
                    row_index, column_index, row.get(column.key), column.number_format, align, row
                )
        self._next_row = header_row + len(rows) + 1
        if is_filterable:
            self._sheet.autofilter(header_row, 0, header_row + len(rows), len(columns) - 1)
            self._sheet.freeze_panes(header_row + 1, 0)
            self._sheet.repeat_rows(header_row)
        return TableRange(self._sheet.name, header_row + 1, [column.key for column in columns])

    def write_chart(
        self, title: str, table_range: TableRange, rows: range, number_format: str
    ) -> None:
        """Append a line chart of the forecast and 80% range in the monthly `rows` of a table."""
        chart = self._workbook.add_chart({"type": "line"})
        bound_line = {"color": _LIGHT_BLUE, "width": 1.5, "dash_type": "dash"}
        for key, name, line in (
            ("hi_80", "80% high", bound_line),
            ("lo_80", "80% low", bound_line),
            ("forecast", "Fixed, then forecast", {"color": _DARK_BLUE, "width": 2.25}),
        ):
            cells = {
                "categories": table_range.get_cell_range("month", rows),
                "values": table_range.get_cell_range(key, rows),
            }
            chart.add_series({"name": name, "line": line} | cells)
        # XlsxWriter would parse a chart title such as "=Spend!A1" as a formula.
        chart.set_title({"none": True})
        self.write_heading(title)
        chart.set_x_axis(
            {
                "date_axis": True,
                "num_format": "mmm yy",
                "major_unit": 6,
                "major_unit_type": "months",
                "label_position": "low",
            }
        )
        grid = {"visible": True, "line": {"color": "#E3E3E3"}}
        chart.set_y_axis(
            {"num_format": number_format, "major_gridlines": grid, "line": {"none": True}}
        )
        chart.set_legend({"position": "bottom"})
        chart.set_size({"width": 7 * min(sum(self._widths), 128), "height": 20 * _CHART_ROWS})
        # Filtering the table must not empty the chart.
        chart.show_hidden_data()
        self._sheet.insert_chart(self._next_row, 0, chart, {"description": title})
        self._next_row += _CHART_ROWS

    def _write_cell(
        self,
        row: int,
        column: int,
        value: object,
        number_format: str,
        align: str,
        record: Mapping[str, Any],
    ) -> None:
        if number_format == ODDS and record.get("lo_95") == record.get("hi_95"):
            number_format = SHARE
        cell_format = self._get_format(
            num_format=number_format, align=align, indent=1, bottom=1, bottom_color="#E3E3E3"
        )
        if isinstance(value, str) and value:
            self._sheet.write_string(row, column, value, cell_format)
        elif isinstance(value, date):
            self._sheet.write_datetime(row, column, value, cell_format)
        elif isinstance(value, int | float):
            # A change that rounds to zero would be shown as -0.
            rounds_to_zero = abs(value) < {CHANGE: 0.5, PRICE_CHANGE: 0.005}.get(number_format, 0)
            self._sheet.write_number(row, column, 0 if rounds_to_zero else value, cell_format)
        else:
            self._sheet.write_blank(row, column, None, cell_format)
