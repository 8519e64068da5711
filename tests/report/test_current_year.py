"""The page, the terminal and the workbook agree on the current year."""

import re
from datetime import date

from openpyxl import load_workbook

from tests.report.faulty_home import write_report
from tests.support.homes import make_metal_prices


def test_last_fixing_of_year_advances_current_year_in_every_output(home, tmp_path):
    home.enable_only("lme_zinc")
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    # The next session after Friday 29 December is 2 January.
    home.load(make_metal_prices(first=date(2023, 8, 1), last=date(2023, 12, 29)))
    home.run()

    assert "By exposure, 2024" in write_report(home).read_text("utf-8")
    assert re.findall(r"sheet +(\d{4})", home.run_cli("spend").out) == ["2024", "2025"]
    home.run_cli("workbook", tmp_path / "spend.xlsx")
    summary = str(list(load_workbook(tmp_path / "spend.xlsx")["Summary"].values))
    assert re.findall(r"Spend in (\d{4})", summary) == ["2024", "2025"]
