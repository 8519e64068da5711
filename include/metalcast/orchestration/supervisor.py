"""Run Airflow's long-running processes under supervisord."""

import fcntl
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx
import psutil

from metalcast.errors import MetalcastError
from metalcast.orchestration.airflow_home import OWNER_ONLY_UMASK, AirflowHome
from metalcast.orchestration.process_tree import ProcessTree
from metalcast.settings import Settings
from metalcast.sources.feeds.transport import PROXY_VARIABLES

# The log servers would listen on every interface. No task needs the triggerer, but without it the
# UI's front page shows a red badge on a healthy installation.
_SERVICES = {
    "api-server": "airflow api-server",
    "scheduler": (
        "metalcast.orchestration.api_gate {python} -m "
        "metalcast.orchestration.preload airflow scheduler --skip-serve-logs"
    ),
    "dag-processor": "airflow dag-processor",
    "triggerer": "airflow triggerer --skip-serve-logs",
}
_STOP_TIMEOUT_SECONDS = 10
_PROGRAM_TEMPLATE = """
[program:{name}]
command = {command}
autorestart = true
startretries = 1000
stopasgroup = true
stopwaitsecs = {stop_seconds}
redirect_stderr = true
stdout_logfile = logs/{name}.log
stdout_logfile_maxbytes = 10MB
stdout_logfile_backups = 2
"""
_SUPERVISOR_TEMPLATE = """\
[supervisord]
nodaemon = true
silent = true
umask = 077
logfile = logs/supervisor.log
pidfile = supervisor.pid

[group:airflow]
programs = {names}
"""


def serve(settings: Settings, port: int, on_ready: Callable[[AirflowHome], None]) -> None:
    """Run Airflow until SIGINT, SIGTERM or SIGHUP, and then stop all of its processes."""
    home = AirflowHome(settings, port)
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under `nohup`, SIGHUP is ignored and must stay so.
        if signal.getsignal(signal_number) != signal.SIG_IGN or signal_number != signal.SIGHUP:
            signal.signal(signal_number, lambda *_: stop.set())
    with _hold_launcher_lock(home):
        process_tree = ProcessTree(home.directory)
        # Orphans of an earlier `up` would hold the port and duplicate every run.
        process_tree.stop()
        _check_port(port)
        _check_proxy()
        home.migrate()
        if not stop.is_set():
            with process_tree.start_watchdog():
                _run_supervisor(home, process_tree, stop, on_ready)


@contextmanager
def _hold_launcher_lock(home: AirflowHome) -> Iterator[None]:
    with (home.directory / "up.lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise MetalcastError(
                f"`metalcast up` is already running for {home.directory.parent}. Use that one, or "
                f"stop it with `kill {lock.read()}`."
            ) from None
        lock.truncate(0)
        print(os.getpid(), end="", file=lock, flush=True)
        yield


def _run_supervisor(
    home: AirflowHome,
    process_tree: ProcessTree,
    stop: threading.Event,
    on_ready: Callable[[AirflowHome], None],
) -> None:
    (home.directory / "supervisor.conf").write_text(_build_configuration())
    supervisor = psutil.Popen(
        [sys.executable, "-m", "supervisor.supervisord", "-c", "supervisor.conf"],
        cwd=home.directory,
        env=home.environment,
        stdin=subprocess.DEVNULL,
        umask=OWNER_ONLY_UMASK,
        start_new_session=True,
    )
    is_ready = False
    while supervisor.poll() is None:
        process_tree.track(supervisor)
        if stop.wait(1):
            return
        if is_ready:
            home.clean_database_daily()
        elif is_ready := _is_healthy(home.url):
            on_ready(home)
    raise MetalcastError(f"The supervisor ended. See the logs in {home.logs}.")


def _build_configuration() -> str:
    python = shlex.quote(sys.executable).replace("%", "%%")
    programs = [
        _PROGRAM_TEMPLATE.format(
            name=name,
            command=f"{python} -m {module.format(python=python)}",
            stop_seconds=_STOP_TIMEOUT_SECONDS,
        )
        for name, module in _SERVICES.items()
    ]
    return _SUPERVISOR_TEMPLATE.format(names=",".join(_SERVICES)) + "".join(programs)


def _check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise MetalcastError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
        ) from None


def _check_proxy() -> None:
    """Reject a proxy URL on which Airflow's HTTP client would fail before a task could log it."""
    try:
        httpx.Client().close()
    except ValueError, httpx.InvalidURL:
        raise MetalcastError(
            f"The proxy's address cannot be used, so no task could start. Write {PROXY_VARIABLES} "
            "as http://HOST:PORT or socks5://HOST:PORT, or unset them."
        ) from None


def _is_healthy(url: str) -> bool:
    # The status code is 200 even if a component is down, so the body is checked.
    try:
        health = httpx.get(f"{url}/api/v2/monitor/health", trust_env=False).json()
    except httpx.HTTPError, ValueError:
        return False
    components = ("scheduler", "dag_processor", "triggerer")
    return all(health[component]["status"] == "healthy" for component in components)
