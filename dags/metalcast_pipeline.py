"""The Airflow DAGs: wiring and triage notes. The logic is in `metalcast.orchestration`.

Every task parses this file, so the pipeline is imported only inside functions.
"""

import logging
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import (
    DAG,
    Asset,
    AssetAlias,
    Param,
    TriggerRule,
    get_current_context,
    get_parsing_context,
    task,
)
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException
from airflow.timetables.trigger import CronTriggerTimetable

from metalcast.clock import SCHEDULE_ZONE
from metalcast.domain.editions import Edition
from metalcast.domain.sources import SOURCES
from metalcast.errors import MetalcastError
from metalcast.process_tuning import raise_gc_threshold

if TYPE_CHECKING:
    from metalcast.pipeline.context import RunContext

log = logging.getLogger("airflow.task")

NIGHTLY_NOTES = """
### Nightly metal-price forecasts
Fetches and validates prices, decomposes each series, retrains (each quarter) or updates the models
and publishes, as of the day before. The 05:30 run issues the evening and early editions. The 09:30
run adds the morning edition, and picks up late prices. Backfills do not fetch, and are stored as
backtests.
"""
BACKTEST_NOTES = """
### Walk-forward backtest
Gives each origin in a span the forecast that a nightly run would have given, from stored prices.
It resumes where it stopped, and changes no live forecast.
"""
TRIAGE_NOTES = """
#### When a run is red
1. Read the end of the log of `finish`: it lists what was published, and each failure with its fix.
2. The **Forecasts** page and `metalcast status` show what BI sees now. One failed series or model
   never stops the others, and each series is written in one transaction.
3. Fix the cause, then trigger the DAG again, or clear the run or only its failed tasks. Only what
   is missing is recomputed. After a mistake in the trigger form, trigger again.

Marking a run stops it, and it ends red: only a `finish` that ran makes a run green.
Skipped tasks mean that nothing was new. The runbook is in `docs/alerts.md`.

| Task | Red means |
|---|---|
| `validate` | The settings or the trigger form are invalid, or the warehouse failed. |
| `audit` | The warehouse failed. Prices that fail an input expectation are only logged here. |
| `decompose`, `train` | A model failed; the headline comes from the others. |
| `publish` | A forecast was not built, or failed the output audit. BI shows the previous one. |
| `finish` | Something that the run was asked for is still missing. |
"""
INGEST_TRIAGE_NOTES = """\
| `ingest` | A forecast series' source failed. If only a signal's did, the task is skipped. |
"""

FORECASTS = Asset("metalcast_forecasts", extra={"views": "bi_latest, bi_forecasts, bi_monthly"})
# A successful task emits one event per asset, but any number of events through an alias.
FORECASTS_ALIAS = AssetAlias("metalcast_more_forecasts")
RETRY_COUNT = 2
LOG_WIDTH = 90
LABEL_TEMPLATE = "{{ label }}"
# `finish` sets this XCom once the run's end is recorded and its alerts are sent.
CLOSED_KEY = "closed"
# One failed source, series or model must not block the rest.
ALL_DONE = TriggerRule.ALL_DONE
# The keyword arguments of each instance of a mapped task.
MappedArguments = list[dict[str, Any]]


@contextmanager
def open_task_run(label: str = "") -> Iterator[RunContext]:
    """Yield the task's `RunContext`. Of the known errors, only the warehouse's are retried."""
    context: Any = get_current_context()
    context["label"] = label
    raise_gc_threshold()

    from metalcast.orchestration.dag_runs import build_request
    from metalcast.pipeline.lifecycle import open_run
    from metalcast.pipeline.request import RunRequestError
    from metalcast.warehouse.connection import WarehouseError

    try:
        run = open_run(build_request(context))
        with run.home.warehouse.reuse_connections():
            yield run
    except WarehouseError:
        raise
    except MetalcastError as error:
        # `validate` reports an invalid form; a red `ingest` would look like a source outage.
        if isinstance(error, RunRequestError) and context["ti"].task_id == "ingest":
            raise AirflowSkipException(str(error)) from None
        raise AirflowFailException(error) from None


def report_messages(warnings: list[str], failures: list[str] | None = None) -> None:
    """Log `warnings`, and fail the task on `failures`: their cause is known, so without a retry."""
    for warning in warnings:
        log.warning("%s", warning)
    if failures:
        raise AirflowFailException("\n".join(failures))


def list_unpredicted_series(publish_tasks: MappedArguments | None) -> list[str]:
    batches = [item["series_ids"] for item in publish_tasks or () if not item["is_predicted"]]
    return [series_id for batch in batches for series_id in batch]


@task(map_index_template=LABEL_TEMPLATE, execution_timeout=timedelta(minutes=45))
def ingest(source: str) -> None:
    from metalcast.pipeline.stages.ingest import ingest_source

    with open_task_run(source) as run:
        if not run.request.fetch:
            raise AirflowSkipException("This run does not fetch.")
        failures = ingest_source(run.home, source, run.series_ids)
    report_messages([], [message for name, message in failures.items() if name in run.series_ids])
    if failures:
        raise AirflowSkipException(
            "Forecasts continue without these signals. " + "\n".join(failures.values())
        )


@task(trigger_rule=ALL_DONE)
def validate(ti: Any = None) -> MappedArguments:
    from metalcast.orchestration.dag_tasks import plan_publish_tasks
    from metalcast.pipeline.lifecycle import run_start_checks
    from metalcast.pipeline.stages.validate import validate_prices

    def get_dag_run_state(run_id: str) -> str | None:
        """Return None if this DAG has no run with `run_id`, or if the API server fails."""
        with suppress(Exception):
            state: str = ti.get_dagrun_state(ti.dag_id, run_id)
            return state
        return None

    with open_task_run() as run:
        report_messages(run_start_checks(run, get_dag_run_state))
        validate_prices(run.home)
        return plan_publish_tasks(run)


@task
def audit() -> None:
    from metalcast.pipeline.stages.audit import audit_prices

    with open_task_run() as run:
        audit_prices(run.home)


@task(trigger_rule=ALL_DONE)
def decompose(publish_tasks: MappedArguments | None) -> None:
    if not (series_ids := list_unpredicted_series(publish_tasks)):
        raise AirflowSkipException("No series has a new origin.")
    from metalcast.orchestration.dag_tasks import run_decompose_task

    with open_task_run() as run:
        result = run_decompose_task(run, series_ids)
    report_messages(result.warnings, result.failures)


@task
def list_training(publish_tasks: MappedArguments) -> MappedArguments:
    if not (series_ids := list_unpredicted_series(publish_tasks)):
        return []
    from metalcast.orchestration.dag_tasks import plan_train_tasks

    with open_task_run() as run:
        return plan_train_tasks(run, series_ids)


@task(map_index_template=LABEL_TEMPLATE, trigger_rule=ALL_DONE)
def train(models: list[str], part: int, series_ids: list[str], label: str) -> None:
    from metalcast.orchestration.dag_tasks import run_train_task

    with open_task_run(label) as run:
        result = run_train_task(run, models, part, series_ids)
    report_messages(result.warnings, result.failures)


@task(
    map_index_template=LABEL_TEMPLATE, trigger_rule=ALL_DONE, outlets=[FORECASTS, FORECASTS_ALIAS]
)
def publish(
    series_ids: list[str], label: str, is_predicted: bool, outlet_events: Any = None
) -> None:
    from metalcast.orchestration.dag_tasks import build_asset_events, run_publish_task

    with open_task_run(label) as run:
        result = run_publish_task(run, series_ids)
    if not (events := build_asset_events(run)):
        report_messages(result.warnings, result.failures)
        raise AirflowSkipException("Nothing new to publish, so the asset is not updated.")
    # Airflow drops a failed task's events, so the failures are left for `finish` to raise.
    report_messages(result.warnings + result.failures)
    outlet_events[FORECASTS].extra = events[0]
    for event in events[1:]:
        outlet_events[FORECASTS_ALIAS].add(FORECASTS, extra=event)


@task(trigger_rule=ALL_DONE, outlets=[FORECASTS_ALIAS])
def finish(ti: Any = None, outlet_events: Any = None) -> None:
    from metalcast.orchestration import dag_runs, dag_tasks

    tasks = ti.get_task_breadcrumbs(ti.dag_id, ti.run_id)
    # Clearing a task renews its retries.
    is_first_try = ti.max_tries - ti.try_number == RETRY_COUNT - 1
    try:
        with open_task_run() as run:
            result = dag_tasks.run_finish_task(run, tasks, ti.try_number, is_first_try)
            for line in dag_tasks.summarize_run(run):
                log.info("%s", line)
    except Exception as error:
        has_known_cause = isinstance(error, AirflowFailException)
        if has_known_cause or ti.try_number > ti.max_tries:
            cause = error.args[0] if has_known_cause else error
            report_messages(dag_runs.report_failed_run(get_current_context(), cause))
            ti.xcom_push(CLOSED_KEY, True)
        raise
    ti.xcom_push(CLOSED_KEY, True)
    report_messages(result.warnings, result.failures)
    for event in dag_tasks.build_asset_events(run):
        outlet_events[FORECASTS_ALIAS].add(FORECASTS, extra=event)


def log_failure_cause(context: Any) -> None:
    """Repeat the error below its traceback, because the UI opens a log at its end."""
    log.info("::endgroup::")
    for line in str(context.get("exception") or "").splitlines():
        for piece in textwrap.wrap(line, LOG_WIDTH, break_long_words=False, break_on_hyphens=False):
            log.error("%s", piece)


def report_unclosed_run(context: Any) -> None:
    """Report a failed run from the DAG processor, which works even when no task could run."""
    from airflow.sdk.execution_time.xcom import XCom

    dag_id, run_id = context["dag"].dag_id, context["run_id"]
    if not XCom.get_one(key=CLOSED_KEY, dag_id=dag_id, task_id="finish", run_id=run_id):
        from metalcast.orchestration.dag_runs import report_stopped_run

        report_messages(report_stopped_run(context))


def add_forecast_tasks(*ingest_tasks: Any) -> None:
    validated: Any = validate()
    validated.set_upstream(list(ingest_tasks))
    decomposed, trained = decompose(validated), train.expand_kwargs(list_training(validated))
    finished = finish()
    decomposed >> trained >> publish.expand_kwargs(validated) >> finished
    validated >> audit() >> finished
    # So that `finish` also waits for tasks that are cleared while those after them stay green.
    [*ingest_tasks, validated, decomposed, trained] >> finished


def read_form_choices() -> dict[str, list[str]]:
    """Return the form's choices in the DAG processor, and none in a task, which must start fast."""
    if get_parsing_context().dag_id is None:
        # With invalid settings the DAGs must still load, so that a run can fail and alert.
        with suppress(Exception):
            from metalcast.orchestration.dag_params import read_param_choices

            return read_param_choices()
    return {}


def build_list_param(title: str, choices: list[str] | None) -> Param:
    """Return a multiple-choice field or, without `choices`, a text box."""
    schema: dict[str, Any] = {"examples": choices} if choices else {}
    return Param([], type=["null", "array"], title=title, description="Empty for all.", **schema)


def build_optional_param(title: str, description: str, **schema: Any) -> Param:
    return Param(None, type=["null", "string"], title=title, description=description, **schema)


FORM_CHOICES = read_form_choices()
EDITION_CHOICES = [None, *(edition.value for edition in Edition)]
SERIES_PARAM = build_list_param("Series", FORM_CHOICES.get("series"))
SHARED_OPTIONS: dict[str, Any] = {
    "start_date": datetime(2008, 1, 1, tzinfo=UTC),
    "catchup": False,
    "max_active_runs": 1,
    "max_active_tasks": 32,
    "tags": {"metalcast"},
    "on_failure_callback": report_unclosed_run,
    "default_args": {
        "owner": "metalcast",
        "retries": RETRY_COUNT,
        "retry_delay": timedelta(seconds=30),
        "execution_timeout": timedelta(hours=2),
        "on_failure_callback": log_failure_cause,
    },
}

with DAG(
    "metalcast_nightly",
    doc_md=NIGHTLY_NOTES + TRIAGE_NOTES + INGEST_TRIAGE_NOTES,
    params={
        "series": SERIES_PARAM,
        "as_of": build_optional_param(
            "As-of date", "Use no later price; empty for yesterday.", format="date"
        ),
        "edition": build_optional_param(
            "Edition",
            "Empty for the newest, or for the evening of an as-of date.",
            enum=EDITION_CHOICES,
        ),
        "skip_fetch": Param(False, type="boolean", title="Skip fetch"),
    },
    schedule=CronTriggerTimetable("30 5,9 * * *", timezone=SCHEDULE_ZONE, run_immediately=True),
    # Only one run is active at a time, so one that hangs must time out before the next night.
    dagrun_timeout=timedelta(hours=8),
    **SHARED_OPTIONS,
) as nightly:
    add_forecast_tasks(ingest.expand(source=list(SOURCES)))

with DAG(
    "metalcast_backtest",
    doc_md=BACKTEST_NOTES + TRIAGE_NOTES,
    params={
        "series": SERIES_PARAM,
        "from": Param("2022-07-01", type="string", format="date", title="First origin"),
        "to": build_optional_param("Last origin", "Empty for the newest.", format="date"),
        "edition": build_optional_param("Edition", "Empty for the evening.", enum=EDITION_CHOICES),
        "models": build_list_param("Models", FORM_CHOICES.get("models")),
    },
    schedule=None,
    dagrun_timeout=timedelta(days=2),
    **SHARED_OPTIONS,
) as backtest:
    add_forecast_tasks()
