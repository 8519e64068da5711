"""Run `COMMAND ARGUMENTS...` once Airflow's execution API answers.

A task that starts without that API fails and uses up a retry, so the scheduler and the workers
start through this module, on every restart too.
"""

import os
import sys
import time

import httpx

_URL_VARIABLE = "AIRFLOW__CORE__EXECUTION_API_SERVER_URL"
_POLL_INTERVAL_SECONDS = 0.5


def wait_for_api(base_url: str) -> None:
    print(f"Waiting for the API server at {base_url}", flush=True)
    with httpx.Client(base_url=base_url, trust_env=False) as client:
        while not _is_healthy(client):
            time.sleep(_POLL_INTERVAL_SECONDS)


def _is_healthy(client: httpx.Client) -> bool:
    try:
        return client.get("health").is_success
    except httpx.HTTPError:
        return False


if __name__ == "__main__":
    wait_for_api(os.environ[_URL_VARIABLE])
    os.execvp(sys.argv[1], sys.argv[1:])
