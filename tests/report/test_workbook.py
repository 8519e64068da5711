import csv
import io
import subprocess
from datetime import datetime

import openpyxl
import pytest

from tests.support.homes import HomeDriver, make_metal_prices
from tests.support.servers import require_program
from tests.support.spend_settings import configure_spend, make_rates, read_spend_rows

FORMULA_LIKE_NAMES = ["=1+1", "{=SUM(1,2)}", "https://example.org", "007"]
TWO_DAYS = "--from 2024-08-13 --to 2024-08-14"


@pytest.fixture(scope="module")
def spend_home(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("spend"))
    home.configure("series.lme_zinc", name="=Spend!$A$1")
    exposures = (
        f'[exposures."{name}"]\nseries = "lme_zinc"\nquantity = 9\n' for name in FORMULA_LIKE_NAMES
    )
    configure_spend(
        home, '[spend]\ncurrency = "EUR"\nbudgets = { "2025" = 5e5 }\n' + "".join(exposures)
    )
    home.load(make_metal_prices() | make_rates())
    home.run()
    home.run_cli("workbook", home.directory / "spend.xlsx")
    return home


@pytest.fixture(scope="module")
def workbook(spend_home):
    return openpyxl.load_workbook(spend_home.directory / "spend.xlsx")


def test_workbook_has_every_sheet_and_chart(workbook):
    assert len(workbook["Summary"]._charts) == len(workbook["Price charts"]._charts) == 1
    assert workbook.sheetnames == [
        "Summary",
        "Spend",
        "Prices",
        "Price charts",
        "Changes",
        "Assumptions",
    ]


def test_formula_like_names_are_written_as_text(workbook):
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    assert {*FORMULA_LIKE_NAMES, "=Spend!$A$1"} <= {cell.value for cell in cells}


def test_spend_sheet_has_typed_values_of_view(spend_home, workbook):
    rows = list(workbook["Spend"].iter_rows(values_only=True))
    headers = next(row for row in rows if row[0] == "Exposure")
    year = dict(zip(headers, next(r for r in rows if r[:2] == ("total", "2025")), strict=True))
    expected = read_spend_rows(spend_home)["2025"]
    assert year["Starts"] == datetime.fromisoformat("2025-01-01")
    assert [year["Forecast"], year["80% high"], year["Odds above budget"]] == pytest.approx(
        [expected["forecast"], expected["hi_80"], expected["p_above_budget"]]
    )


def test_summary_warns_of_stale_series(workbook):
    assert "lme_zinc is stale" in workbook["Summary"]["A3"].value


def test_libreoffice_renders_every_sheet_without_clipped_numbers(spend_home, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [require_program("soffice"), profile, "--headless", "--convert-to", "pdf"]
    subprocess.run(
        [*command, spend_home.directory / "spend.xlsx"], cwd=tmp_path, check=True, timeout=120
    )
    text = subprocess.check_output(
        [require_program("pdftotext"), tmp_path / "spend.pdf", "-"], text=True
    )
    for expected in ("Spend in 2025 is forecast at EUR", "Total spend by month", "=1+1", "Method"):
        assert expected in text
    assert "=Spend!$A$1, USD/t" in text
    assert "###" not in text


def test_workbook_without_exposures_has_no_spend_sheet(home):
    path = home.directory / "prices.xlsx"
    assert "no forecast" in home.run_cli("workbook", path, code=1).err
    home.load(make_metal_prices())
    home.run()
    home.run_cli("workbook", path)
    assert "Spend" not in openpyxl.load_workbook(path).sheetnames


@pytest.mark.parametrize(
    ("path", "code", "message"),
    [("metalcast.toml", 2, ".xlsx"), ("missing/spend.xlsx", 1, "Check the path")],
)
def test_invalid_workbook_path_is_rejected(spend_home, path, code, message):
    assert message in spend_home.run_cli("workbook", spend_home.directory / path, code=code).err


@pytest.mark.parametrize(
    ("command", "column", "expected"),
    [
        (f"prices {TWO_DAYS}", "price_date", ["2024-08-13", "2024-08-14"]),
        (f"forecasts {TWO_DAYS}", "origin_date", ["2024-08-13", "2024-08-14"]),
        (f"forecasts {TWO_DAYS} --by target_date", "target_date", ["2024-08-13", "2024-08-14"]),
        (
            "spend --from 2025-01-01 --to 2025-02-28",
            "period",
            ["2025", "2025-01", "2025-02", "2025-Q1"],
        ),
    ],
)
def test_export_filters_by_date(spend_home, command, column, expected):
    rows = csv.DictReader(io.StringIO(spend_home.run_cli("export", *command.split()).out))
    assert sorted({row[column] for row in rows}) == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("forecasts --by x", "Choose from origin_date"),
        ("prices --from 2024-08-14 --to 2024-08-13", "is after"),
    ],
)
def test_invalid_export_filter_is_rejected(spend_home, command, message):
    assert message in spend_home.run_cli("export", *command.split(), code=2).err
