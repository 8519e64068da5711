"""Run `MODULE ARGUMENTS...` with the third-party libraries imported, for its forks to inherit.

Airflow's tasks are forks of its scheduler, and would each spend seconds on these imports. No
metalcast module is listed: cache keys fingerprint the code on disk, so tasks must import that code.
"""

import logging
import runpy
import sys
from importlib import import_module

PRELOADED_MODULES = (
    "great_expectations",
    "holidays",
    "httpx",
    "jinja2.ext",
    "numba",
    "numba.np.arraymath",
    "numpy.ma",
    "numpy.random",
    "packaging.requirements",
    "pandas",
    "scipy.optimize",
    "scipy.stats",
    "sklearn.metrics.pairwise",
    "threadpoolctl",
)


def preload_libraries() -> None:
    for name in PRELOADED_MODULES:
        try:
            import_module(name)
        except Exception as error:
            # A broken library must fail the tasks, which send the alert, and not the scheduler.
            logging.getLogger(__name__).warning("Could not preload %s: %r", name, error)


if __name__ == "__main__":
    preload_libraries()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
