"""The Airflow installation inside a home: loopback only, with secrets that only the owner reads."""

import json
import logging
import os
import secrets
import subprocess
import sys
from base64 import urlsafe_b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from urllib.request import getproxies

from metalcast import clock
from metalcast.errors import MetalcastError
from metalcast.settings import Settings

log = logging.getLogger(__name__)

_NIGHTLY_DAG_ID = "metalcast_nightly"
ADMIN_USER = "admin"
OWNER_ONLY_UMASK = 0o077
_DAY_SECONDS = 86_400


def get_bundled_directory(name: str) -> Path:
    """Return `dags` or `plugins`, from inside an installed package or the root of a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


class AirflowHome:
    """Airflow's directory and environment. Creates the directory and its secrets if needed."""

    def __init__(self, settings: Settings, port: int = 8080) -> None:
        self.directory = settings.home / "airflow"
        self.logs = self.directory / "logs"
        self.password_file = self.directory / "passwords.json"
        self._retention = timedelta(days=settings.operation.keep_days)
        self._cleaned_marker = self.directory / "cleaned"
        self.url = f"http://127.0.0.1:{port}"
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.logs.mkdir(exist_ok=True)
        _load_or_generate(self.password_file, lambda: {ADMIN_USER: secrets.token_urlsafe(18)})
        keys = _load_or_generate(self.directory / "keys.json", _generate_keys)
        options = {
            "CORE__DAGS_FOLDER": get_bundled_directory("dags"),
            "CORE__PLUGINS_FOLDER": get_bundled_directory("plugins"),
            "CORE__LOAD_EXAMPLES": False,
            "CORE__DAGS_ARE_PAUSED_AT_CREATION": False,
            "CORE__EXECUTOR": "LocalExecutor",
            # One task more than there are workers, so that no core idles between tasks.
            "CORE__PARALLELISM": settings.worker_count + 1,
            # Forks share what the scheduler has loaded. They are unsafe on macOS.
            "CORE__MP_START_METHOD": "fork" if sys.platform == "linux" else "spawn",
            "CORE__FERNET_KEY": keys["fernet"],
            "CORE__SIMPLE_AUTH_MANAGER_USERS": f"{ADMIN_USER}:admin",
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": self.password_file,
            "CORE__EXECUTION_API_SERVER_URL": f"{self.url}/execution/",
            "API__HOST": "127.0.0.1",
            "API__PORT": port,
            "API__BASE_URL": self.url,
            "API__SECRET_KEY": keys["api"],
            "API_AUTH__JWT_SECRET": keys["jwt"],
            "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 600,
            "DAG_PROCESSOR__PARSING_PROCESSES": 1,
            # Also limits the failure callbacks, which share one process if several are pending.
            "DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": 180,
            # Most tasks take under a second, and by default the next would wait as long again.
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.25,
            # A backtest's tasks wait for a free worker for as long as the backtest may take.
            "SCHEDULER__TASK_QUEUED_TIMEOUT": 2 * _DAY_SECONDS,
            # A worker often misses a task's exit, and then keeps its slot for this many seconds.
            "WORKERS__MIN_HEARTBEAT_INTERVAL": 1,
            # With these, a task survives 150 s without the API server, whether it is running,
            # starting or reporting its result.
            "WORKERS__MAX_FAILED_HEARTBEATS": 150,
            "WORKERS__EXECUTION_API_RETRIES": 60,
            "WORKERS__EXECUTION_API_RETRY_WAIT_MIN": 3,
            "WORKERS__EXECUTION_API_RETRY_WAIT_MAX": 3,
            "SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": 180,
        }
        # The user's AIRFLOW* variables are for some other Airflow, and may name its database.
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")
        }
        self.environment = (
            inherited
            | _build_proxy_variables()
            | {f"AIRFLOW__{name}": str(value) for name, value in options.items()}
            | {"AIRFLOW_HOME": str(self.directory), "METALCAST_HOME": str(settings.home)}
            | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
        )

    def run(self, *arguments: str, log_name: str) -> bool:
        """Run `airflow ARGUMENTS`, with its output in `log_name`. Return whether it succeeded."""
        with (self.logs / log_name).open("w") as output:
            command = [sys.executable, "-m", "airflow", *arguments]
            process = subprocess.run(
                command,
                env=self.environment,
                stdout=output,
                stderr=output,
                umask=OWNER_ONLY_UMASK,
                check=False,
            )
        return process.returncode == 0

    def migrate(self) -> None:
        marker = self.directory / f"migrated-to-{version('apache-airflow-core')}"
        if marker.exists() and (self.directory / "airflow.db").exists():
            return
        if not self.run("db", "migrate", log_name="migrate.log"):
            raise MetalcastError(
                f"Airflow could not set up its database: see {self.logs / 'migrate.log'}. Deleting "
                f"{self.directory} resets it, and loses no price or forecast."
            )
        marker.touch()
        self._cleaned_marker.touch()

    def clean_database_daily(self) -> None:
        """Delete runs, tasks and events older than `operation.keep_days`, at most once a day."""
        marker, now = self._cleaned_marker, clock.get_now()
        # A full disk must not stop Airflow, which is what will report it.
        with suppress(OSError):
            if marker.exists() and abs(now.timestamp() - marker.stat().st_mtime) < _DAY_SECONDS:
                return
            marker.touch()
            cutoff_option = ("--clean-before-timestamp", (now - self._retention).isoformat())
            if not self.run(
                "db",
                "clean",
                *cutoff_option,
                "--skip-archive",
                "--error-on-cleanup-failure",
                "--yes",
                log_name="clean.log",
            ):
                log.warning("Airflow's database was not cleaned: see %s.", self.logs / "clean.log")

    def run_nightly_dag_once(self) -> None:
        self.migrate()
        if not self.run("dags", "test", _NIGHTLY_DAG_ID, log_name="dag-run.log"):
            raise MetalcastError(f"The DAG failed. Its log is {self.logs / 'dag-run.log'}.")


def _build_proxy_variables() -> dict[str, str]:
    """Exempt loopback from any proxy, because tasks send their token to the API server there."""
    proxies = getproxies()
    exempt_hosts = proxies.pop("no", "")
    if not proxies or exempt_hosts == "*":
        return {}
    exempt_hosts = ",".join(filter(None, [exempt_hosts, "127.0.0.1"]))
    # Once any such variable is set, macOS's own proxy settings are no longer read, so pass them on.
    proxy_variables = {f"{scheme}_proxy": url for scheme, url in proxies.items()}
    return proxy_variables | {"no_proxy": exempt_hosts, "NO_PROXY": exempt_hosts}


def _generate_keys() -> dict[str, str]:
    fernet = urlsafe_b64encode(secrets.token_bytes(32)).decode()
    return {"fernet": fernet, "api": secrets.token_urlsafe(32), "jwt": secrets.token_urlsafe(64)}


def _load_or_generate(path: Path, generate: Callable[[], dict[str, str]]) -> dict[str, str]:
    path.touch(mode=0o600)
    if not path.stat().st_size:
        path.write_text(json.dumps(generate()))
    stored: dict[str, str] = json.loads(path.read_text())
    return stored
