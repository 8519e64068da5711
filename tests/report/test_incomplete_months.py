"""A past month in which two traded sessions have no price."""

from datetime import timedelta

from tests.report.faulty_home import DAYS, write_report
from tests.report.page_queries import read_table_cells
from tests.support.homes import make_metal_prices


def test_incomplete_month_is_shown_as_forecast_with_missing_dates(home, visit):
    home.enable_only("lme_zinc")
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    prices = make_metal_prices(first=DAYS[0], last=DAYS[-1])
    month = (DAYS[-1] - timedelta(days=100)).replace(day=1)
    sessions = [day for day in DAYS if day.replace(day=1) == month]
    for day in sessions[5:7]:
        del prices["lme_zinc"][day]
    home.load(prices)
    home.run()

    page = visit(write_report(home))
    months = read_table_cells(page, "#series-lme_zinc .months")
    known_count, _, interval = months.pop(f"{month:%Y-%m}")
    assert known_count == f"{len(sessions) - 2} of {len(sessions)}"
    assert " to " in interval
    assert str(sessions[5]) in " ".join(page.locator("#spend .banner").all_inner_texts())
    assert page.get_by_role("heading", name=f"What changed in {min(months)}").count() == 1
    # `metalcast status` lists no past gaps, so the warning must not refer to it.
    assert f"no accepted price for {sessions[5]}" in (output := home.run_cli("spend").out)
    assert "metalcast status" not in output
