"""Leaderboards of too few forecasts."""

import re

import pytest
import time_machine

from metalcast.cli.forecast_tables import print_leaderboard
from metalcast.home import open_home
from metalcast.orchestration import demo
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import build_nightly_request
from metalcast.pipeline.runner import run_stages
from metalcast.settings import load_settings
from tests.report.faulty_home import write_report
from tests.support.homes import LEARNED_MODELS, make_metal_prices

pytestmark = pytest.mark.integration


def test_demo_omits_leaderboard_with_too_few_forecasts(tmp_path, capsys):
    with time_machine.travel("2023-08-20T03:00:00+00:00"):
        directory = demo.prepare_demo(tmp_path).settings.home
        with (directory / "metalcast.toml").open("r+") as file:
            settings = file.read().replace(
                "backtest_origins = 120",
                f"backtest_origins = 15\ndisabled_models = {LEARNED_MODELS}",
            )
            file.seek(0)
            file.write(f"{settings}\n[operation]\nworkers = 1\n")
        home = open_home(load_settings(directory))
        assert not run_stages(RunContext(home, build_nightly_request("demo", fetch=False))).failures
        demo.add_morning_editions(home)
    print_leaderboard(home, [])
    output = capsys.readouterr().out
    counts = [int(count) for count in re.findall(r"Forecasts scored +(\d+)", output)]
    assert min(counts) >= 20
    assert len(counts) == 2
    assert "under 20 forecasts scored: early (backtest)" in output


def test_only_leaderboard_with_too_few_forecasts_is_marked(home):
    home.enable_only("lme_zinc")
    home.load(make_metal_prices())
    home.run()
    assert "too few forecasts for a reliable ranking" in home.run_cli("show").out
    assert "Too few forecasts for a reliable ranking" in write_report(home).read_text("utf-8")
