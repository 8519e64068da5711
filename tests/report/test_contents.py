"""The page's figures equal the views' and have captions."""

import os
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from sqlalchemy import Engine, event

from metalcast.report import formats
from metalcast.report.serving import render_page_response
from tests.report.faulty_home import EXPOSURE, HOSTILE, ON_TRIAL, SERIES
from tests.report.page_queries import read_table_cells
from tests.support.homes import HomeDriver

ZINC, COPPER = "#series-lme_zinc", "#series-lme_copper"


@pytest.mark.parametrize("series_id", SERIES)
def test_overview_shows_each_forecast_with_target_date(report, faulty_home, series_id):
    displayed = report.locator(f"[data-series={series_id}] .ahead").all_inner_texts()
    rows = faulty_home.read_view("latest", series_id=series_id, horizon=[1, 5, 21, 63])
    for text, row in zip(displayed, rows, strict=True):
        day = row["target_date"]
        assert text.startswith(f"{day:%a} {day.day} {day:%b %Y}")
        assert formats.format_price(row["forecast"]) in text
        assert formats.format_range(row["lo_80"], row["hi_80"]) in text


def test_overview_shows_edition_and_skill_caveat(report, faulty_home):
    origin = faulty_home.read_next_day_forecast()["origin_date"]
    assert report.inner_text("[data-series=lme_zinc] .edition") == (
        f"Evening edition: prices to {origin.day} {origin:%b %Y}, 19:00 London"
    )
    assert "no skill over the latest" in report.inner_text("#forecasts")


def test_edition_scores_equal_view(report, faulty_home):
    [morning] = faulty_home.read_view(
        "edition_scores", edition="morning", model="headline", horizon=1, score_window="all"
    )
    displayed = read_table_cells(report, f"{ZINC} .editions")["Morning, backtest"]
    assert displayed[:2] == [str(morning["n"]), f"{morning['mse_ratio']:.3f}"]


def test_leaderboard_shows_count_per_horizon(report, faulty_home):
    scores = faulty_home.read_view(
        "scores", series_id="lme_copper", model="headline", score_window="all"
    )
    counts = [str(row["n"]) for row in scores]
    assert len(set(counts)) == 4
    assert read_table_cells(report, f"{COPPER} .leaderboard")["Forecasts scored"] == counts


def test_every_model_is_described_and_trial_model_is_marked(report):
    *model_names, _ = read_table_cells(report, f"{ZINC} .leaderboard")
    described_names = report.locator(f"{ZINC} .models dt").all_inner_texts()
    assert sorted(model_names) == sorted(described_names)
    assert all(report.locator(f"{ZINC} .models dd").all_inner_texts())
    assert [name for name in model_names if "on trial" in name] == [f"{ON_TRIAL} on trial"]
    assert ON_TRIAL not in report.inner_text(f"{ZINC} .weights")


def test_weights_caption_explains_weight_of_worse_model(report):
    assert read_table_cells(report, f"{COPPER} .weights").keys() >= {"no_change", "late_close"}
    assert "worse by itself can have weight" in report.inner_text(COPPER)


def test_kept_shares_equal_training_view(report, faulty_home):
    training_rows = faulty_home.read_view("training", series_id="lme_zinc", model="eemd_lstm")
    *displayed, idle = read_table_cells(report, f"{ZINC} .kept")["eemd_lstm"]
    is_idle = [row["kept_share"] == 0 for row in training_rows if row["horizon"] == 1]
    assert idle == f"{sum(is_idle)} of {len(is_idle)}"
    for text, row in zip(displayed, training_rows[-4:], strict=True):
        assert float(text.strip("<%")) == pytest.approx(100 * row["kept_share"], abs=1)
        assert (text == "0%") == (row["kept_share"] < 1e-6)


def test_component_charts_show_units(report):
    assert report.locator(f"{ZINC} .chart .label").all_inner_texts() == [
        "Cycle 1, the fastest, in % of the price",
        "Trend, as a price",
    ]


def test_open_month_with_zero_probability_shows_under_one_percent(report, faulty_home):
    months = read_table_cells(report, f"{ZINC} .months")
    rows = faulty_home.read_view("monthly", series_id="lme_zinc")[-len(months) :]
    assert rows[0]["p_above_budget"] == 0
    assert next(iter(months.values()))[-1] == "<1%"
    assert all(re.fullmatch(r"\d+ of \d+", row[0]) and row[-1] != "0%" for row in months.values())
    assert "“Prices known” counts" in report.inner_text(ZINC)


def test_spend_equals_view_and_names_stale_series(report, faulty_home):
    year = report.locator("#spend [data-period]").first
    rows = faulty_home.read_view("spend", period=year.get_attribute("data-period"))
    spend = {row["exposure_id"]: row for row in rows}
    total = spend.pop("total")
    assert total["period"] == str(faulty_home.read_next_day_forecast()["target_date"].year)
    assert year.locator(".total").inner_text() == f"{total['forecast']:,.0f} USD"
    assert year.locator("dd").all_inner_texts() == [
        f"{total['lo_80']:,.0f} to {total['hi_80']:,.0f}",
        f"{total['at_risk_95']:,.0f}",
        "9,000,000",
        formats.format_odds(total["p_above_budget"]),
    ]
    assert set(spend) == {EXPOSURE, "solder"}
    for name, row in spend.items():
        assert f"{row['forecast']:,.0f}" in report.locator("#spend tr", has_text=name).inner_text()
    assert "lme_tin is stale" in report.inner_text("#spend .banner")


@pytest.mark.parametrize(("section", "rounding"), [("#spend", 3), (COPPER, 0.3)])
def test_displayed_causes_sum_to_change(report, section, rounding):
    _, *rows = read_table_cells(report, f"{section} .changes").values()
    then, *causes, change, now = np.char.replace(rows, ",", "").astype(float)
    assert np.abs(change).max() > 10 * rounding
    assert np.sum(causes, axis=0) == pytest.approx(change, abs=rounding)
    assert then + change == pytest.approx(now, abs=rounding)


def test_forward_price_is_shown_with_probability(report, faulty_home):
    [row] = faulty_home.read_view("forwards", series_id="lme_zinc")
    assert report.locator(f"{ZINC} .forward b").all_inner_texts() == [
        "3-month price",
        formats.format_price(faulty_home.read_accepted_prices("lme_zinc_3m")[row["origin_date"]]),
        f"{row['p_above_forward']:.0%}",
    ]


def test_markup_in_names_is_escaped(report):
    assert report.inner_text(f"{ZINC} h2") == HOSTILE
    assert report.locator("img").count() == 0
    assert report.evaluate("window.hacked") is None


def test_chart_marker_and_tooltip_match_price(report, faulty_home):
    plot = report.locator(f"{COPPER} .plot").filter(has=report.locator("circle")).last
    plot.scroll_into_view_if_needed()
    (low, low_y), *_, (high, high_y) = plot.locator("text").evaluate_all(
        """ticks => ticks.map(tick => [Number(tick.textContent.replaceAll(",", "")),
                                       tick.previousElementSibling.getBoundingClientRect().y])"""
    )
    marker = plot.locator("circle").last.bounding_box()
    x, y = marker["x"] + marker["width"] / 2, marker["y"] + marker["height"] / 2
    latest_row = faulty_home.read_view("prices", series_id="lme_copper")[-1]
    plotted_price = low + (high - low) * (y - low_y) / (high_y - low_y)
    assert plotted_price == pytest.approx(latest_row["price"], abs=(high - low) / 100)

    report.mouse.move(x, y)
    day, actual, *_ = plot.locator(".tooltip").inner_text().splitlines()
    assert day == str(latest_row["price_date"])
    assert float(actual.removeprefix("Actual: ").replace(",", "")) == pytest.approx(
        latest_row["price"], abs=0.5
    )


def test_postgresql_and_sqlite_give_same_report(faulty_home, postgres, tmp_path):
    url = postgres.create_database()
    faulty_home.run_cli("warehouse", "copy", url)
    postgres_report = Path(HomeDriver(tmp_path, url).run_cli("report").out.strip())
    sqlite_lines, postgres_lines = (
        re.sub("as at [^<]*", "", file.read_text("utf-8")).splitlines()
        for file in (faulty_home.report, postgres_report)
    )
    assert sqlite_lines == postgres_lines


def test_serving_page_executes_no_writes(faulty_home):
    statements = set()

    def record_statement(_connection, _cursor, statement, *_):
        statements.add(statement.split()[0].upper())

    event.listen(Engine, "before_cursor_execute", record_statement)
    try:
        with patch.dict(os.environ, faulty_home.environment):
            assert render_page_response("lme_zinc")[1] == 200
    finally:
        event.remove(Engine, "before_cursor_execute", record_statement)
    assert {"SELECT"} <= statements <= {"SELECT", "BEGIN", "PRAGMA"}
