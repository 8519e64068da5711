"""The structure of the DAGs, and what parsing their file costs."""

import json
import os
import subprocess
import sys

import pytest

from metalcast.orchestration.airflow_home import get_bundled_directory

pytestmark = pytest.mark.integration

INSPECT_SCRIPT = """
import json, os, runpy, sys
from unittest.mock import patch
from airflow.sdk.definitions._internal.dag_parsing_context import _airflow_parsing_context_manager

def parse():
    names = runpy.run_path(sys.argv[1])
    return [names["nightly"], names["backtest"]]

with patch.dict(os.environ), _airflow_parsing_context_manager("metalcast_nightly", "finish"):
    parse()
task_modules = list(sys.modules)
dags = parse()
with open(sys.argv[2], "w") as settings:
    settings.write("[eemd")
print(json.dumps({
    "modules": task_modules,
    "notes": [dag.doc_md for dag in dags],
    "runs": [[dag.max_active_runs, bool(dag.dagrun_timeout)] for dag in dags],
    "series_choices": [dag.params.get_param("series").schema["examples"] for dag in dags],
    "with_broken_settings": [dag.dag_id for dag in parse()],
    "upstream": [{t.task_id: sorted(t.upstream_task_ids) for t in dag.tasks} for dag in dags],
    "rules": {task.task_id: task.trigger_rule for task in dags[0].tasks},
    "policies": [
        [task.owner, task.retries, bool(task.execution_timeout)]
        for dag in dags for task in dag.tasks
    ],
}))
"""


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    dag_file = get_bundled_directory("dags") / "metalcast_pipeline.py"
    command = [sys.executable, "-c", INSPECT_SCRIPT, dag_file, home / "metalcast.toml"]
    homes = {"AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")), "METALCAST_HOME": str(home)}
    output = subprocess.check_output(command, env=os.environ | homes)
    return json.loads(output.splitlines()[-1]) | {"files": [path.name for path in home.iterdir()]}


def test_parsing_in_task_imports_no_heavy_module(parsed):
    heavy_modules = {"tensorflow", "pandas", "great_expectations", "numba", "metalcast.settings"}
    assert not heavy_modules & set(parsed["modules"])


def test_parsing_writes_no_file(parsed):
    assert parsed["files"] == ["metalcast.toml"]


def test_dags_load_with_invalid_settings(parsed):
    assert parsed["with_broken_settings"] == ["metalcast_nightly", "metalcast_backtest"]


def test_every_task_has_owner_retries_and_timeout(parsed):
    assert {tuple(policy) for policy in parsed["policies"]} == {("metalcast", 2, True)}
    assert parsed["runs"] == [[1, True]] * 2


def test_tasks_depend_on_their_inputs_and_finish_on_all(parsed):
    nightly, backtest = parsed["upstream"]
    assert nightly == {
        "ingest": [],
        "validate": ["ingest"],
        "audit": ["validate"],
        "decompose": ["validate"],
        "list_training": ["validate"],
        "train": ["decompose", "list_training"],
        "publish": ["train", "validate"],
        "finish": ["audit", "decompose", "ingest", "publish", "train", "validate"],
    }
    del nightly["ingest"]
    assert backtest == {
        task: [other for other in upstream if other != "ingest"]
        for task, upstream in nightly.items()
    }
    blocked_by_failure = {task for task, rule in parsed["rules"].items() if rule != "all_done"}
    assert blocked_by_failure == {"ingest", "audit", "list_training"}


def test_triage_notes_cover_only_tasks_of_their_dag(parsed):
    assert all("When a run is red" in notes for notes in parsed["notes"])
    assert ["`ingest`" in notes for notes in parsed["notes"]] == [True, False]


def test_form_offers_forecast_series_only(parsed):
    assert all(
        "lme_zinc" in ids and "lme_zinc_close" not in ids for ids in parsed["series_choices"]
    )
