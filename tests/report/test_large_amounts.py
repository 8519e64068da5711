"""Spend in a currency with a small unit, where a year has 14 digits."""

import pytest
from openpyxl import load_workbook

from tests.report.faulty_home import DAYS, write_report
from tests.report.page_queries import FIND_CLIPPED_ELEMENTS
from tests.support.homes import HomeDriver, make_metal_prices, scale_prices

# A script that lists the numbers that occupy more than one line.
FIND_SPLIT_NUMBERS = r"""() => {
    const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    const split = [];
    while (walker.nextNode()) {
        for (const match of walker.currentNode.data.matchAll(/\d[\d,]{4,}/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, match.index);
            range.setEnd(walker.currentNode, match.index + match[0].length);
            if (range.getClientRects().length > 1) split.push(match[0]);
        }
    }
    return split;
}"""
FIND_OVERFLOWING_CELLS = """() => [...document.querySelectorAll("td")]
    .filter(cell => cell.scrollWidth > cell.clientWidth + 1).map(cell => cell.innerText)"""


@pytest.fixture(scope="module")
def large_spend_home(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("large_spend"))
    home.enable_only("lme_zinc")
    home.configure("forecast", backtest_origins=30)
    years = [str(DAYS[-1].year + ahead) for ahead in range(3)]
    periods = [*years, *(f"{year}-Q2" for year in years)]
    home.configure("spend.budgets", **dict.fromkeys(periods, 30_000_000_000_000))
    home.configure("series.lme_zinc.budgets", **dict.fromkeys(years, 40_000_000))
    home.configure("exposures.sheet", series="lme_zinc", quantity=60_000)
    prices = make_metal_prices(first=DAYS[-300], last=DAYS[-1])
    home.load({name: scale_prices(by_day, 16_000) for name, by_day in prices.items()})
    home.run()
    return home


@pytest.mark.parametrize("width", [390, 900, 1400])
def test_large_amounts_are_not_clipped_or_split(large_spend_home, visit, width):
    page = visit(write_report(large_spend_home), width=width)
    assert page.locator("#spend .changes").count() == 1
    assert page.evaluate(FIND_CLIPPED_ELEMENTS) == []
    assert page.evaluate(FIND_SPLIT_NUMBERS) == []
    assert page.evaluate(FIND_OVERFLOWING_CELLS) == []


def test_workbook_states_probability_of_exceeding_budget(large_spend_home, tmp_path):
    large_spend_home.run_cli("workbook", tmp_path / "spend.xlsx")
    summary = load_workbook(tmp_path / "spend.xlsx").worksheets[0]
    assert "odds of exceeding the budget" in str([*summary.values])
