"""Airflow's REST API, as the admin."""

import httpx

from tests.support.servers import wait_until


class AirflowApi:
    def __init__(self, url, password):
        self._client = httpx.Client(base_url=url, timeout=120)
        login = self._client.post("/auth/token", json={"username": "admin", "password": password})
        self._client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"

    def get(self, path):
        return self._client.get(f"/api/v2/{path}").raise_for_status().json()

    def post(self, path, **body):
        return self._client.post(f"/api/v2/{path}", json=body).raise_for_status().json()

    def patch(self, path, **body):
        self._client.patch(f"/api/v2/{path}", json=body).raise_for_status()

    def delete(self, path):
        self._client.delete(f"/api/v2/{path}").raise_for_status()

    def list_runs(self, dag="metalcast_nightly"):
        return self.get(f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def trigger(self, dag="metalcast_nightly", **params):
        return self.post(f"dags/{dag}/dagRuns", logical_date=None, conf=params)["dag_run_id"]

    def clear_failed_tasks(self, run, dag="metalcast_nightly"):
        self.post(f"dags/{dag}/dagRuns/{run}/clear", dry_run=False, only_failed=True)

    def mark_failed(self, run, task, dag="metalcast_nightly"):
        path = f"/api/v2/dags/{dag}/dagRuns/{run}/taskInstances/{task}"
        self._client.patch(path, json={"new_state": "failed"}).raise_for_status()

    def wait_for_finished_runs(self, count, dag="metalcast_nightly"):
        def list_runs_if_finished():
            runs = self.list_runs(dag)
            are_finished = all(run["state"] in ("success", "failed") for run in runs)
            return runs if len(runs) >= count and are_finished else None

        return wait_until(list_runs_if_finished, f"{count} runs of {dag}", 900)

    def list_tasks(self, dag="metalcast_nightly", run="~"):
        return self.get(f"dags/{dag}/dagRuns/{run}/taskInstances?limit=100")["task_instances"]
