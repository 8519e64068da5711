"""Static checks of docker-compose.yaml."""

import re
from urllib.request import proxy_bypass_environment

import pytest
import yaml

from metalcast.orchestration.airflow_home import AirflowHome
from tests.support.compose_file import COMPOSE, generate_secrets, interpolate_compose_file

SECRETS = generate_secrets()


def load_services(**variables):
    return yaml.safe_load(interpolate_compose_file(SECRETS | variables))["services"]


def get_worker_environment(**variables):
    worker = load_services(**variables)["worker"]
    assert [entry["path"] for entry in worker["env_file"]] == [".env"]
    return SECRETS | variables | worker["environment"]


def test_ports_are_on_loopback_and_configurable():
    configured_services = load_services(POSTGRES_PORT="15432", AIRFLOW_PORT="18080")
    ports = {port for service in configured_services.values() for port in service.get("ports", [])}
    assert {"127.0.0.1:15432:5432", "127.0.0.1:18080:8080"} <= ports
    assert all(port.startswith("127.0.0.1:") for port in ports)


def test_no_secret_has_a_default():
    defaults = re.findall(r"\$\{(\w+):-([^}]+)\}", COMPOSE)
    assert defaults
    assert [name for name, _ in defaults if re.search("PASSWORD|SECRET|KEY", name)] == []


def test_every_server_has_health_check_and_log_rotation():
    for name, service in load_services().items():
        assert service["logging"]["options"]["max-size"], name
        assert "healthcheck" in service or service["restart"] == "no" or name == "cleaner"


def test_worker_waits_for_api_server_and_mounts_price_files():
    worker = load_services(PRICES_FOLDER="/srv/prices")["worker"]
    assert worker["depends_on"]["api-server"] == {"condition": "service_healthy"}
    assert f"/srv/prices:{worker['environment']['METALCAST_HOME']}/prices:ro" in worker["volumes"]


@pytest.mark.parametrize("name", ["scheduler", "worker"])
def test_service_that_starts_tasks_waits_for_api_server_on_start_and_restart(name):
    service = load_services()[name]
    assert service["depends_on"]["api-server"] == {"condition": "service_healthy"}
    assert service["command"][:4] == ["python", "-m", "metalcast.orchestration.api_gate", "airflow"]


@pytest.mark.parametrize("deployment", ["compose", "up"])
def test_task_tolerates_missing_api_server_for_150_seconds(deployment, home):
    is_compose = deployment == "compose"
    variables = (
        get_worker_environment() if is_compose else AirflowHome(home.opened.settings).environment
    )

    def get_option(name, default):
        return float(variables.get(f"AIRFLOW__{name.upper()}", default))

    heartbeat_interval = get_option("workers__min_heartbeat_interval", 5)
    assert heartbeat_interval * get_option("workers__max_failed_heartbeats", 30) >= 150
    assert get_option("scheduler__task_instance_heartbeat_timeout", 300) > 150
    retry_interval = get_option("workers__execution_api_retry_wait_min", 1)
    assert retry_interval * (get_option("workers__execution_api_retries", 5) - 1) >= 150


def test_task_gets_user_variables_and_no_unused_secret():
    user_variables = {
        "METALCAST_HEARTBEAT_URL": "http://monitor",
        "AIRFLOW__CELERY__WORKER_CONCURRENCY": 5,
    }
    environment = get_worker_environment(
        **{name: str(value) for name, value in user_variables.items()}
    )
    assert user_variables.items() <= environment.items()
    used_values = str(load_services()["worker"]["environment"])
    assert [
        name for name, secret in SECRETS.items() if environment[name] and secret not in used_values
    ] == []


@pytest.mark.parametrize("name", ["no_proxy", "NO_PROXY"])
def test_api_server_and_exempt_hosts_bypass_proxy(name):
    exempt = {"no": get_worker_environment(**{name: "intranet.example"})["no_proxy"]}
    assert proxy_bypass_environment("api-server:8080", exempt)
    assert proxy_bypass_environment("intranet.example", exempt)
    assert not proxy_bypass_environment("prices.example", exempt)
