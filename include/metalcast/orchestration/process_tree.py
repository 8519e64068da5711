"""The processes that `metalcast up` started, listed on disk so that another process can stop them.

Run as a program, this module is the watchdog that stops them if `up` is killed.
"""

import json
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_FILE_NAME = "processes.json"
_STOP_TIMEOUT_SECONDS = 30


class ProcessTree:
    def __init__(self, directory: Path) -> None:
        self._file = directory / _FILE_NAME
        self._processes: list[psutil.Process] = []

    def track(self, supervisor: psutil.Process) -> None:
        """Record the supervisor's descendants, and kill any that have lost their parent."""
        processes = [supervisor, *supervisor.children(recursive=True)]
        if set(processes) != set(self._processes):
            # A killed scheduler leaves its workers behind, and its successor starts its own.
            _kill_processes(set(self._processes) - set(processes))
            self._processes = processes
            self._write_file()

    def stop(self) -> None:
        """Let the supervisor stop its services gracefully, then kill the remaining processes."""
        processes = self._processes or self._read_file()
        for supervisor in processes[:1]:
            with suppress(psutil.Error):
                processes += supervisor.children(recursive=True)
                supervisor.terminate()
                supervisor.wait(_STOP_TIMEOUT_SECONDS)
        _kill_processes(processes)
        psutil.wait_procs(processes, timeout=3)
        self._processes = []

    @contextmanager
    def start_watchdog(self) -> Iterator[None]:
        """Stop the tree on exit. If this process is killed, the watchdog sees EOF and does so."""
        command = [sys.executable, "-m", __name__, str(self._file.parent)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
            try:
                yield
            finally:
                self.stop()
                watchdog.kill()

    def _write_file(self) -> None:
        rows = []
        for process in self._processes:
            with suppress(psutil.Error):
                rows.append((process.pid, process.create_time()))
        # A full disk must not stop Airflow, which is what will report it.
        with suppress(OSError):
            temporary_file = self._file.with_suffix(".new")
            temporary_file.write_text(json.dumps(rows))
            temporary_file.replace(self._file)

    def _read_file(self) -> list[psutil.Process]:
        processes = []
        with suppress(OSError, ValueError):
            for pid, create_time in json.loads(self._file.read_text()):
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    # A different start time means that the process id has been reused.
                    if abs(process.create_time() - create_time) < 2:
                        processes.append(process)
        return processes


def _kill_processes(processes: Collection[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    sys.stdin.read()
    ProcessTree(Path(sys.argv[1])).stop()
