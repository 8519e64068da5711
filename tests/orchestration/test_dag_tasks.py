"""What the DAG's tasks do, without the cost of starting Airflow."""

import os
from datetime import UTC, date, datetime, timedelta
from unittest.mock import patch

import pytest

from metalcast.domain.editions import Edition
from metalcast.domain.sources import SOURCES
from metalcast.orchestration.dag_params import read_param_choices
from metalcast.orchestration.dag_tasks import (
    build_asset_events,
    plan_publish_tasks,
    plan_train_tasks,
    run_decompose_task,
    run_finish_task,
    run_publish_task,
    run_train_task,
    summarize_run,
)
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import (
    RunRequestError,
    build_nightly_request,
    parse_backtest_params,
    parse_nightly_params,
)
from metalcast.pipeline.stages.ingest import ingest_source
from tests.support import receivers
from tests.support.homes import LAST_DAY, add_quotes, make_metal_prices, write_prices

WEDNESDAY = date(2024, 8, 14)


@pytest.fixture
def heartbeat_monitor(home):
    with receivers.make_heartbeat_monitor() as receiver:
        home.configure("operation", heartbeat_url=f"http://{receiver.address}/heartbeat")
        yield receiver


def finish_dag_run(home, failed_tasks=(), try_number=1, is_first_try=True):
    """Run `finish` after `failed_tasks`, given as task id and map index, have failed."""
    run = RunContext(home.opened, build_nightly_request("test"))
    tasks = [
        {"task_id": task_id, "map_index": map_index, "state": "failed"}
        for task_id, map_index in failed_tasks
    ]
    return run, run_finish_task(run, tasks, try_number, is_first_try)


def test_cleared_finish_forecasts_pending_prices_before_reporting_recovery(
    nights, home, alert_webhook
):
    nights.run(WEDNESDAY)
    nights.sites.fail("westmetall", "500")
    nights.run(code=1)
    nights.sites.clear_faults("westmetall")
    with nights.travel_after(LAST_DAY):
        ingest_source(home.opened, "westmetall", ["lme_zinc"])
        # Neither after another task has failed, nor on a retry, does `finish` forecast.
        for options in ({"failed_tasks": [("train", 0)]}, {"try_number": 2, "is_first_try": False}):
            run, result = finish_dag_run(home, **options)
            assert result.failures
            assert build_asset_events(run) == []
            assert len(alert_webhook.messages) == 1

        run, result = finish_dag_run(home, [("train", 0)], try_number=3)
        assert not result.failures
        [event] = build_asset_events(run)
        assert (event["series_id"], event["kind"]) == ("lme_zinc", "live")
        assert summarize_run(run)[0].startswith(
            f"lme_zinc: published the forecast from {LAST_DAY}."
        )
    assert home.read_status("lme_zinc")["last_origin_date"] == LAST_DAY
    expected_text = f"recovered from failed or stale\nBI shows: the forecast from {LAST_DAY}"
    assert expected_text in alert_webhook.messages[1]


def test_task_functions_give_same_forecasts_as_run_command(home, reference_home):
    for driver in (home, reference_home):
        driver.use_models("ridge")
        driver.load(make_metal_prices())
    reference_home.run()

    def open_run():
        return RunContext(home.opened, build_nightly_request("test", fetch=False))

    [publish_task] = plan_publish_tasks(open_run())
    series_ids = publish_task["series_ids"]
    assert not run_decompose_task(open_run(), series_ids).faults
    for train_task in plan_train_tasks(open_run(), series_ids):
        assert not run_train_task(
            open_run(), train_task["models"], train_task["part"], series_ids
        ).faults
    assert not run_publish_task(open_run(), series_ids).faults
    assert home.read_forecast_views() == reference_home.read_forecast_views()


@pytest.mark.parametrize(("source", "is_failed"), [("westmetall", True), ("sina", False)])
def test_ingest_task_that_recorded_no_cause_is_reported(
    nights, home, alert_webhook, heartbeat_monitor, source, is_failed
):
    nights.run(WEDNESDAY)
    with nights.travel_after(LAST_DAY):
        failed_tasks = [("ingest", list(SOURCES).index(name)) for name in (source, "sge")]
        _, result = finish_dag_run(home, failed_tasks)
    [failure], [alert] = result.failures, alert_webhook.messages
    assert failure.startswith(f"{source} was not fetched")
    assert failure in alert
    assert (home.read_status("lme_zinc")["state"] == "failed") == is_failed
    assert len(heartbeat_monitor.messages) == 1
    nights.run()
    assert "recovered from run failed" in alert_webhook.messages[1]


@pytest.mark.parametrize(
    "entries", [["lme_tin", "lme_zinc", ""], [" lme_tin\r", "", "lme_zinc "], ["lme_tin, lme_zinc"]]
)
def test_blank_lines_spaces_and_commas_in_form_are_ignored(entries):
    request = parse_nightly_params("id", {"series": entries}, datetime.now(UTC), is_backfill=False)
    assert request.named_series == ("lme_tin", "lme_zinc")


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"from": ""}, "needs its first origin"),
        ({"from": "2024-02-30"}, "not a date"),
        ({"from": "2024-02-02", "to": "2024-02-01"}, "after its end"),
    ],
)
def test_invalid_date_in_form_is_rejected(form, message):
    with pytest.raises(RunRequestError, match=message):
        parse_backtest_params("id", form)


def test_form_offers_enabled_and_imported_series(nights, home):
    path = write_prices(home.directory / "cobalt.csv", nights.prices["lme_zinc"].items())
    home.run_cli("import", path, "--series", "cobalt")
    with patch.dict(os.environ, home.environment):
        choices = read_param_choices()
    assert choices["series"] == ["lme_zinc", "cobalt"]
    assert {"headline", "no_change"} <= set(choices["models"])
    assert "arima" not in choices["models"]


def test_tasks_are_per_series_for_new_origin_and_per_worker_for_later_edition(home):
    home.use_models("eemd_lstm", "ridge")
    home.load(
        add_quotes(make_metal_prices())
        | add_quotes(make_metal_prices("lme_tin", seed=2), "lme_tin")
    )
    as_of = LAST_DAY - timedelta(days=1)

    def open_run(edition):
        return RunContext(
            home.opened, build_nightly_request("test", as_of, fetch=False, edition=edition)
        )

    def list_publish_tasks(edition):
        return [
            (task["label"], task["is_predicted"]) for task in plan_publish_tasks(open_run(edition))
        ]

    assert list_publish_tasks(Edition.EVENING) == [("lme_tin", False), ("lme_zinc", False)]
    train_tasks = plan_train_tasks(open_run(Edition.EVENING), ["lme_zinc", "lme_tin"])
    parts = ["baselines", "component 1", "component 2", "component 3"]
    assert [task["label"] for task in train_tasks] == [f"{part} (lme_zinc +1)" for part in parts]
    home.run("--as-of", as_of)
    assert list_publish_tasks(Edition.EVENING) == []
    assert list_publish_tasks(Edition.MORNING) == [("lme_tin +1", True)]
    home.configure("operation", workers=2)
    assert list_publish_tasks(Edition.MORNING) == [("lme_tin", True), ("lme_zinc", True)]
