"""The fault catalogue, and the states, alerts and run results that are derived from it."""

from datetime import date, timedelta
from pathlib import Path

import pytest
from sqlalchemy import select

from metalcast.domain.faults import FAULT_CATALOG, AlertTopic, FaultKind
from metalcast.monitoring.alerts.conditions import PIPELINE_ID, SPEND_ID, AlertState
from metalcast.monitoring.alerts.notifier import send_alerts
from metalcast.monitoring.run_result import RunFault, RunResult
from metalcast.warehouse.bi.rows import read_status
from metalcast.warehouse.bi.status import is_stale
from metalcast.warehouse.schema.tables import sent_alerts
from metalcast.warehouse.stores.state import set_fault
from tests.support.homes import LAST_DAY, HomeDriver, make_metal_prices

FIRST_DAY = date(2024, 3, 1)
# Each stored code, with the state that it gives an up-to-date series.
STORED_FAULT_STATES = {
    "run": "failed",
    "fetch": "failed",
    "forecast": "failed",
    "fetch_bypassed": "degraded",
    "model": "degraded",
    "signal_feed": "degraded",
    "held": "degraded",
    "input": "degraded",
    "outdated": "waiting",
    "quote_feed": "ok",
    "trial": "ok",
    "drift": "ok",
}


@pytest.fixture(scope="module")
def current_warehouse(tmp_path_factory):
    """A warehouse whose forecast of lme_zinc is from `LAST_DAY`."""
    home = HomeDriver(tmp_path_factory.mktemp("current"))
    home.load(make_metal_prices(first=FIRST_DAY))
    home.run("--as-of", LAST_DAY)
    return home.opened.warehouse


def test_catalog_covers_every_kind_in_order_of_severity():
    assert set(FAULT_CATALOG) == set(FaultKind)
    severities = [spec.severity for spec in FAULT_CATALOG.values()]
    assert severities == sorted(severities, key=["alarm", "warning", "note"].index)


def test_every_alert_topic_has_runbook_section():
    runbook = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text()
    assert [topic for topic in AlertTopic if f"\n### {topic.capitalize()}\n" not in runbook] == []


@pytest.mark.parametrize(("code", "expected_state"), STORED_FAULT_STATES.items())
def test_stored_fault_gives_series_its_catalog_state(current_warehouse, code, expected_state):
    kind = FaultKind(code)
    with current_warehouse.begin_write() as connection:
        set_fault(connection, "lme_zinc", kind, "A message.")
        status = read_status(connection, LAST_DAY + timedelta(days=1))["lme_zinc"]
        set_fault(connection, "lme_zinc", kind, None)
    assert status["state"] == (kind.spec.state or "ok") == expected_state


@pytest.mark.parametrize(
    ("series_id", "name"),
    [
        ("The pipeline", "run failed, as of 2024-08-14"),
        ("Spend", "spend failed"),
        ("lme_zinc", "failed or stale"),
        ("lme_zinc", "degraded, because of lme_zinc_close"),
        ("lme_zinc", "accuracy drift"),
        ("lme_zinc", "price held on 2024-08-13"),
        ("lme_zinc", "quotes missing, because of lme_zinc_0900"),
    ],
)
def test_stored_alert_name_recovers_once(home, alert_webhook, series_id, name):
    opened, series_ids = home.opened, ("lme_zinc", PIPELINE_ID, SPEND_ID)
    state = AlertState(
        evaluated_topics=dict.fromkeys(series_ids, tuple(AlertTopic)),
        bi_states=dict.fromkeys(series_ids, "everything."),
    )
    with opened.warehouse.begin_write() as connection:
        row = {"series_id": series_id, "receiver": "", "condition": name}
        connection.execute(sent_alerts.insert().values(row))
    for _ in range(2):
        assert send_alerts(opened.settings, opened.warehouse, state) == []
    [recovery] = alert_webhook.messages
    assert f"{series_id}: recovered from {name.partition(', ')[0]}\n" in recovery
    with opened.warehouse.begin_read() as connection:
        assert connection.execute(select(sent_alerts)).all() == []


def test_run_result_classifies_faults_and_reports_each_message_once():
    result = RunResult(
        [
            RunFault(FaultKind.SIGNAL_FEED, "HTTP 500", "gold_shanghai"),
            RunFault(FaultKind.FETCH, "HTTP 500", "gold_london"),
            RunFault(FaultKind.FETCH, "HTTP 500", "lme_zinc"),
            RunFault(FaultKind.TRIAL, "model error", "lme_tin"),
            RunFault(FaultKind.STALE_PRICES, "stale", "lme_lead", is_tolerated=True),
            RunFault(FaultKind.SPEND, "invalid quantity"),
        ]
    )
    assert result.failures == ["HTTP 500", "invalid quantity"]
    assert result.warnings == ["model error", "stale"]
    assert result.failed_series == {"gold_london", "lme_zinc"}


def test_is_stale_agrees_with_status(current_warehouse):
    # Thursday to Tuesday. One missed session is allowed.
    dates = [LAST_DAY + timedelta(days=offset) for offset in range(6)]
    with current_warehouse.begin_read() as connection:
        results = [is_stale(connection, "lme_zinc", LAST_DAY, as_of) for as_of in dates]
        statuses = [read_status(connection, as_of + timedelta(days=1)) for as_of in dates]
    assert results == [False] * 4 + [True] * 2
    assert results == [status["lme_zinc"]["state"] == "stale" for status in statuses]


def test_is_stale_counts_past_sessions_except_disruptions(any_home):
    any_home.configure("series.lme_zinc", disruptions=["2024-06-05"])
    any_home.load(make_metal_prices(first=date(2024, 5, 1)))
    origin_date = date(2024, 6, 3)
    with any_home.opened.warehouse.begin_read() as connection:
        assert not is_stale(connection, "lme_zinc", origin_date, date(2024, 6, 5))
        assert is_stale(connection, "lme_zinc", origin_date, date(2024, 6, 6))
        assert not is_stale(connection, "unknown", origin_date, LAST_DAY)
