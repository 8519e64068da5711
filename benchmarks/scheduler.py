"""Nights under `metalcast up`, with the real scheduler."""

import json
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path

from benchmarks.homes import build_command, build_environment
from benchmarks.process_cost import ProcessCost, measure_process
from tests.support.airflow_api import AirflowApi
from tests.support.servers import find_free_port


@contextmanager
def start_scheduler(
    home: Path, as_of: date, **variables: str
) -> Iterator[Callable[[], tuple[ProcessCost, int]]]:
    """Yield a function that triggers a DAG run, and returns its cost and task count."""
    port = find_free_port()
    with subprocess.Popen(
        build_command("up", "--port", port),
        env=build_environment(home, **variables),
        stdout=subprocess.PIPE,
    ) as process:

        def time_run() -> tuple[ProcessCost, int]:
            earlier = len(api.list_runs())
            # The edition is explicit, because Airflow's clock may not have reached its cutoff.
            api.trigger(as_of=str(as_of), edition="morning")
            with ThreadPoolExecutor() as pool:
                runs = pool.submit(api.wait_for_finished_runs, earlier + 1)
                cost = measure_process(process.pid, lambda: not runs.done())
            run = runs.result()[-1]
            assert run["state"] == "success", f"the run failed: see the logs in {home}"
            # Airflow's timestamps are more precise than the polling.
            start, end = (datetime.fromisoformat(run[name]) for name in ("queued_at", "end_date"))
            cost.seconds = (end - start).total_seconds()
            tasks = api.get(f"dags/metalcast_nightly/dagRuns/{run['dag_run_id']}/taskInstances")
            return cost, tasks["total_entries"]

        try:
            assert process.stdout
            process.stdout.readline()
            passwords = json.loads((home / "airflow/passwords.json").read_text())
            api = AirflowApi(f"http://127.0.0.1:{port}", passwords["admin"])
            # Wait for the run that a new scheduler starts automatically.
            api.wait_for_finished_runs(1)
            yield time_run
        finally:
            process.terminate()
