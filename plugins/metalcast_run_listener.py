"""Keep the state of a metalcast DAG run consistent with what its `finish` task verified.

When a run is marked or times out, Airflow skips its pending tasks. A skipped `finish` counts as
success, is not cleared by "only failed", and a manual mark runs no DAG callback.

The hooks run inside a transaction of the scheduler or the API server, so they only update
Airflow's own rows. The alert is left to the DAG's failure callback, in the DAG processor.
"""

from typing import TYPE_CHECKING, Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin
from airflow.utils.state import DagRunState, State, TaskInstanceState

from metalcast import clock
from metalcast.pipeline.request import MAX_CLOCK_SKEW, START_TIMES_KEY

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun
    from airflow.models.taskinstance import TaskInstance
    from sqlalchemy.orm import Session

_DAG_IDS = ("metalcast_nightly", "metalcast_backtest")
# `finish` redoes the work of any other task, so only these must not pass without having run.
_REQUIRED_TASK_IDS = ("ingest", "finish")
# The scheduler requests the failure callback itself after failing a run for these reasons.
_SCHEDULER_REASONS = ("task_failure", "timed_out", "all_tasks_deadlocked")


class RunListener:
    @hookimpl
    def on_dag_run_running(self, dag_run: DagRun) -> None:
        if dag_run.dag_id not in _DAG_IDS:
            return
        if dag_run.logical_date and dag_run.logical_date > clock.get_now() + MAX_CLOCK_SKEW:
            _reject_future_run(dag_run)
        else:
            _record_start_time(dag_run)
            if dag_run.clear_number:
                _clear_outdated_finish(dag_run)

    @hookimpl
    def on_dag_run_success(self, dag_run: DagRun) -> None:
        if (
            dag_run.dag_id in _DAG_IDS
            and _get_finish_task(dag_run).state != TaskInstanceState.SUCCESS
        ):
            dag_run.set_state(DagRunState.FAILED)
            _add_note(dag_run, "This run stays failed until its `finish` task runs and succeeds.")
            _fail_skipped_tasks(dag_run)
            _request_failure_callback(dag_run, "marked success")

    @hookimpl
    def on_dag_run_failed(self, dag_run: DagRun, msg: str) -> None:
        if dag_run.dag_id in _DAG_IDS:
            _fail_skipped_tasks(dag_run)
            if msg not in _SCHEDULER_REASONS:
                _request_failure_callback(dag_run, "marked failed")

    @hookimpl
    def on_task_instance_success(self, previous_state: str | None, task_instance: Any) -> None:
        _fail_if_marked(previous_state, task_instance)

    @hookimpl
    def on_task_instance_skipped(self, previous_state: str | None, task_instance: Any) -> None:
        _fail_if_marked(previous_state, task_instance)


def _reject_future_run(dag_run: DagRun) -> None:
    """Fail the run, which would otherwise occupy the DAG's only slot until `logical_date`."""
    _add_note(
        dag_run,
        f"Refused: the logical date {dag_run.logical_date} is in the future, and waiting for it "
        "would block every other run. Trigger again without a logical date.",
    )
    dag_run.set_state(DagRunState.FAILED)
    # Logical dates are unique, so this one could displace the scheduled run of that time.
    dag_run.logical_date = dag_run.data_interval_start = dag_run.data_interval_end = None


def _record_start_time(dag_run: DagRun) -> None:
    """Keep the first start, which sets the as-of date, in `conf`: clearing resets `start_date`."""
    conf = dag_run.conf or {}
    # A new run may have been triggered with a copy of another run's `conf`.
    earlier_times = conf.get(START_TIMES_KEY, []) if dag_run.clear_number else []
    dag_run.conf = conf | {START_TIMES_KEY: [*earlier_times[:1], clock.get_now().isoformat()]}


def _clear_outdated_finish(dag_run: DagRun) -> None:
    """Clear `finish` if another task was cleared without its downstream tasks."""
    from airflow.models.taskinstance import clear_task_instances

    session, finish = _get_session(dag_run), _get_finish_task(dag_run)
    task_instances = dag_run.get_task_instances(session=session)
    if finish.state in State.finished and any(ti.state is None for ti in task_instances):
        clear_task_instances([finish], session, dag_run_state=False)


def _fail_skipped_tasks(dag_run: DagRun) -> None:
    """If the run was stopped before `finish`, make "only failed" clear what did not run."""
    session = _get_session(dag_run)
    skipped = dag_run.get_task_instances(state=[TaskInstanceState.SKIPPED], session=session)
    # Neither ever skips itself, as the others do when nothing is new.
    if not any(ti.task_id in ("validate", "finish") for ti in skipped):
        return
    for ti in skipped:
        is_required = ti.task_id in _REQUIRED_TASK_IDS
        state = TaskInstanceState.FAILED if is_required else TaskInstanceState.UPSTREAM_FAILED
        ti.set_state(state, session=session)


def _fail_if_marked(previous_state: str | None, ti: Any) -> None:
    """Fail a required task that was marked manually, in which case `previous_state` is None."""
    if previous_state is None and ti.dag_id in _DAG_IDS and ti.task_id in _REQUIRED_TASK_IDS:
        ti.set_state(TaskInstanceState.FAILED, session=_get_session(ti))


def _request_failure_callback(dag_run: DagRun, reason: str) -> None:
    from airflow.callbacks.database_callback_sink import DatabaseCallbackSink

    session = _get_session(dag_run)
    request = dag_run.produce_dag_callback(
        dag_run.get_dag(), False, _get_finish_task(dag_run), reason, session=session
    )
    assert request
    DatabaseCallbackSink().send(request, session=session)


def _add_note(dag_run: DagRun, text: str) -> None:
    """Set the run's note, unless it already has one."""
    if not dag_run.note:
        dag_run.note = (text, None)


def _get_finish_task(dag_run: DagRun) -> TaskInstance:
    task_instances = dag_run.get_task_instances(session=_get_session(dag_run))
    return next(ti for ti in task_instances if ti.task_id == "finish")


def _get_session(row: DagRun | TaskInstance) -> Session:
    """Return the caller's session: any other would wait for its locks, or commit it early."""
    from sqlalchemy.orm import object_session

    session = object_session(row)
    assert session
    return session


class MetalcastRunListener(AirflowPlugin):
    name = "metalcast_run_listener"
    listeners = [RunListener()]  # noqa: RUF012
