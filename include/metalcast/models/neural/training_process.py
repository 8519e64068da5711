"""Run TensorFlow in a subprocess, so that it shares no global state with the caller or a plug-in.

Its thread counts can be set only once per process, Keras seeds the global random generators, and
settings such as the dtype policy would change the fit. The subprocess lives as long as its parent,
because loading TensorFlow and compiling a network take seconds.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from functools import cache
from typing import Any

from metalcast.arrays import Floats, NamedArrays
from metalcast.models.neural.architecture import Architecture, Optimiser

_TENSORFLOW_VARIABLE_PREFIXES = ("TF_", "XLA_")


def train_encoder(
    architecture: Architecture,
    optimiser: Optimiser,
    sequences: Floats,
    side_inputs: Floats,
    targets: Floats,
    step_count: int,
    seed: int,
) -> NamedArrays:
    """Return the encoder's parameters from `Network.fit`."""
    request = (architecture, optimiser, sequences, side_inputs, targets, step_count, seed)
    return _get_client(os.getpid()).send_request(request)


class _TrainingClient:
    """Starts the subprocess at the first request, and again after a request that failed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def send_request(self, request: tuple[object, ...]) -> NamedArrays:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.stop_process()
                self._process = _start_process()
            process = self._process
            assert process.stdin
            assert process.stdout
            try:
                pickle.dump(request, process.stdin)
                process.stdin.flush()
                response: NamedArrays | Exception = pickle.load(process.stdout)
            except EOFError, BrokenPipeError, pickle.UnpicklingError:
                raise ChildProcessError(
                    f"the training process exited with code {process.wait()}; "
                    "check that there is enough memory"
                ) from None
            except BaseException:
                # After an interrupt, the next request would receive this one's response.
                self.stop_process()
                raise
        if isinstance(response, Exception):
            raise response
        return response

    def stop_process(self) -> None:
        process, self._process = self._process, None
        if process:
            # Leaving the context closes the pipes and waits for the exit.
            with suppress(BrokenPipeError), process:
                process.kill()


@cache
def _get_client(_process_id: int) -> _TrainingClient:
    """Return one client per process: a fork must not use its parent's pipes."""
    return _TrainingClient()


atexit.register(lambda: _get_client(os.getpid()).stop_process())


def _start_process() -> subprocess.Popen[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_TENSORFLOW_VARIABLE_PREFIXES)
    }
    # multiprocessing would run the caller's script again, and cannot start from a pool's worker.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


def _serve_requests() -> None:
    """Respond to each request on standard input, until the parent closes it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    # Redirect standard output, so that TensorFlow's messages cannot corrupt the responses.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), responses:
        while True:
            pickle.dump(_fit_network(*pickle.load(sys.stdin.buffer)), responses)
            responses.flush()


def _fit_network(
    architecture: Architecture, optimiser: Optimiser, *arguments: Any
) -> NamedArrays | Exception:
    try:
        from metalcast.models.neural.training import get_shared_network

        return get_shared_network(architecture, optimiser).fit(*arguments).encoder
    except Exception as error:
        # Unpickling one of TensorFlow's own exceptions would import it into the parent.
        failure = RuntimeError(f"training raised {type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        return failure


if __name__ == "__main__":
    _serve_requests()
    # TensorFlow's teardown would keep the parent's standard error open for a second longer.
    os._exit(0)
