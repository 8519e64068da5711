"""`export` leaves no text that a spreadsheet would evaluate."""

import csv
import io

EXPECTED_CELLS = {
    " =1+1": "' =1+1",
    "\xa0+1": "'\xa0+1",
    "\u3000\u200b@SUM(1)": "'\u3000\u200b@SUM(1)",
    "\n-1+1": "'\n'-1+1",
    "\uff1d1+1": "'\uff1d1+1",
    "Zinc;=1+1": "Zinc;'=1+1",
    "Zinc\t=1+1": "Zinc\t'=1+1",
    " Zinc; 3-month = cash + 1": " Zinc; 3-month = cash + 1",
}


def test_formula_after_whitespace_or_separator_is_escaped(home):
    for index, name in enumerate(EXPECTED_CELLS):
        home.configure(f"series.custom_{index}", name=name)
    assert home.opened
    rows = csv.DictReader(io.StringIO(home.run_cli("export", "series").out))
    names = [row["name"] for row in rows if row["series_id"].startswith("custom_")]
    assert names == list(EXPECTED_CELLS.values())
