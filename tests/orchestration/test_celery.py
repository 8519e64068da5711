"""docker-compose.yaml's own commands and settings, run as plain processes on loopback."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import httpx
import psutil
import pytest
import sqlalchemy
import yaml

from metalcast import clock
from tests.support.airflow_api import AirflowApi
from tests.support.compose_file import ROOT, generate_secrets, interpolate_compose_file
from tests.support.homes import HomeDriver, make_metal_prices, write_prices
from tests.support.servers import Postgres, find_free_port, require_program, wait_until

pytestmark = pytest.mark.integration

# With no role, a user can log in but may read no DAG.
USERS = "admin:admin,outsider:,reader:viewer"


def create_home(directory, url=None):
    home, last = HomeDriver(directory), clock.get_yesterday()
    home.enable_only()
    home.use_models("eemd_lstm")
    home.configure("eemd", components=2)
    home.configure("series.cobalt", source="file", path="cobalt.csv", calendar="lme")
    prices = make_metal_prices(first=last - timedelta(days=650), last=last)["lme_zinc"]
    write_prices(directory / "cobalt.csv", prices.items())
    # Last, so that no incomplete settings are published to a shared warehouse.
    home.url = url
    return home


class Cluster:
    def __init__(self, directory, postgres):
        self.directory, self.processes = directory, {}
        self.secrets = generate_secrets()
        self.redis_port, self.api_port = find_free_port(), find_free_port()
        text = interpolate_compose_file(
            self.secrets | {"AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": USERS}
        )
        for container_value, local_value in {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "redis:6379": f"127.0.0.1:{self.redis_port}",
            "api-server:8080": f"127.0.0.1:{self.api_port}",
            "/opt/metalcast": str(ROOT),
            "/var/lib/metalcast": str(directory),
        }.items():
            text = text.replace(container_value, local_value)
        self.services = yaml.safe_load(text)["services"]
        self.warehouse_url = self.services["worker"]["environment"]["METALCAST_WAREHOUSE_URL"]
        script = ROOT / "docker/create_databases.sql"
        command = [
            postgres.programs / "psql",
            "-v",
            "ON_ERROR_STOP=1",
            "-f",
            script,
            postgres.url("postgres"),
        ]
        subprocess.run(command, env=os.environ | self.secrets, check=True)

    def start(self, service, *arguments, name=None):
        name = name or service
        home = create_home(self.directory / name)
        environment = home.environment | {
            key: value or "" for key, value in self.services[service]["environment"].items()
        }
        environment |= {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "METALCAST_HOME": str(home.directory),
            "AIRFLOW_HOME": str(home.directory / "airflow"),
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "25",
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": "1",
        }
        with (home.directory / "output.log").open("w") as log:
            command = [*self.services[service]["command"], *map(str, arguments)]
            self.processes[name] = psutil.Popen(
                command, env=environment, cwd=home.directory, stdout=log, stderr=log
            )
        return self.processes[name]

    def kill(self, name):
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            for descendant in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
        process.wait()

    def execute_in_airflow_database(self, statement):
        """Return the number of rows affected or selected."""
        url = self.services["cleaner"]["environment"]["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"]
        with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
            return connection.exec_driver_sql(statement).rowcount

    def is_api_answering(self):
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://127.0.0.1:{self.api_port}/api/v2/version").is_success
        return False

    def get_as(self, user, path):
        password = json.loads((self.directory / "airflow/passwords.json").read_text())[user]
        with httpx.Client(base_url=f"http://127.0.0.1:{self.api_port}", timeout=120) as client:
            login = client.post("/auth/token", json={"username": user, "password": password})
            token = login.raise_for_status().json()["access_token"]
            return client.get(path, headers={"Authorization": f"Bearer {token}"})

    def find_training_worker(self):
        for name in ("one", "two"):
            for descendant in self.processes[name].children(recursive=True):
                with suppress(psutil.Error):
                    if any("tensorflow" in region.path for region in descendant.memory_maps()):
                        return name
        return None


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A cluster after its first run, during which one of two workers was killed in training."""
    require_program("redis-server")
    # The cluster's roles have fixed names, so it needs a server of its own.
    postgres = Postgres()
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), postgres)
    try:
        cluster.start("redis", "--bind", "127.0.0.1", "--port", cluster.redis_port)
        assert cluster.start("initialise").wait() == 0
        cluster.start("api-server", "--host", "127.0.0.1", "--port", cluster.api_port)
        wait_until(cluster.is_api_answering, "the API server")
        for name in ("one", "two"):
            cluster.start("worker", "--celery-hostname", name, name=name)
        for service in ("scheduler", "dag-processor"):
            cluster.start(service)
        cluster.api = AirflowApi(
            f"http://127.0.0.1:{cluster.api_port}", cluster.secrets["AIRFLOW_ADMIN_PASSWORD"]
        )
        cluster.kill(wait_until(cluster.find_training_worker, "a worker to start training"))
        cluster.api.wait_for_finished_runs(1)
        yield cluster
    finally:
        for name in list(cluster.processes):
            cluster.kill(name)
        postgres.close()


def test_task_of_killed_worker_is_retried_and_run_succeeds(cluster):
    [run] = cluster.api.list_runs()
    assert run["state"] == "success"
    tasks = cluster.api.list_tasks()
    assert max(task["try_number"] for task in tasks if task["task_id"] == "train") > 1


def test_cluster_gives_same_forecasts_as_run_command(cluster, tmp_path):
    reference_home = create_home(tmp_path / "reference")
    cluster_home = create_home(tmp_path / "reader", cluster.warehouse_url)
    reference_home.run_cli("run", "--as-of", cluster_home.read_view("latest")[0]["as_of_date"])
    assert cluster_home.read_forecast_views() == reference_home.read_forecast_views()


def test_warehouse_role_may_grant_bi_access(cluster, tmp_path):
    create_home(tmp_path, cluster.warehouse_url).run_cli("warehouse", "grant", "dashboard")


def test_dag_processor_logs_to_shared_home(cluster):
    assert list(cluster.directory.glob("airflow/logs/dag_processor/**/*.log"))


@pytest.mark.parametrize(
    ("user", "status_code", "expected_text"),
    [("reader", 200, "cobalt"), ("outsider", 403, "may read the DAG")],
)
def test_forecasts_page_requires_access_to_nightly_dag(cluster, user, status_code, expected_text):
    assert cluster.get_as(user, "/api/v2/dags/metalcast_nightly").status_code == status_code
    page = cluster.get_as(user, "/metalcast/")
    assert (page.status_code, "cobalt" in page.text) == (status_code, status_code == 200)
    assert expected_text in page.text


def test_cleaner_deletes_expired_events(cluster):
    assert cluster.execute_in_airflow_database("UPDATE log SET dttm = '2020-01-01'")
    cluster.start("cleaner")
    query = "SELECT id FROM log WHERE dttm < '2021-01-01'"
    wait_until(lambda: not cluster.execute_in_airflow_database(query), "old events to be deleted")
