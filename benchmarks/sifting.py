"""CPU seconds per EEMD of the same prices, for metalcast and three other libraries, on one core."""

import time
import timeit
import warnings
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from metalcast.decomposition.eemd import decompose
from metalcast.orchestration.demo import simulate_market
from metalcast.settings import EemdSettings

WORKLOAD_DESCRIPTION = (
    "EEMD: every side takes 5 modes from each of 100 noisy copies, on one core. Ours, PyEMD and "
    "`emd` add the noise, sift each mode 10 times and average. `pyemd-rs` has no EEMD and no "
    "fixed number of sifts: it is handed the copies, runs its EMD on each until its default "
    "stopping rule is met, and averages nothing."
)
_ROUND_COUNT = 5


def time_eemd(point_count: int) -> dict[str, float]:
    import emd
    import pyemd_rs
    from PyEMD import EEMD, EMD

    warnings.filterwarnings("ignore", module="emd")
    prices, options = simulate_market(point_count, seed=11, first_price=2500)[0], EemdSettings()
    mode_count, noise = options.components - 1, options.noise * np.diff(prices).std()
    noisy_signals = prices + np.random.default_rng(0).normal(
        0, noise, (options.trials, point_count)
    )
    pyemd = EEMD(options.trials, noise / np.ptp(prices), EMD(FIXE=options.sifts), parallel=False)
    implementations: dict[str, Callable[[], object]] = {
        "metalcast": lambda: decompose(prices, options),
        "pyemd-rs": lambda: [pyemd_rs.emd(signal, max_imf=mode_count) for signal in noisy_signals],
        "PyEMD": lambda: pyemd.eemd(prices, max_imf=mode_count),
        "emd": lambda: emd.sift.ensemble_sift(
            prices,
            nensembles=options.trials,
            ensemble_noise=noise / prices.std(),
            max_imfs=mode_count,
            imf_opts={"stop_method": "fixed", "max_iters": options.sifts},
        ),
    }
    # Interleaved, so that background load slows every library alike. The minimum over the rounds
    # excludes loading the compiled code.
    with threadpool_limits(1):
        rounds = [
            {
                name: timeit.timeit(run, timer=time.process_time, number=1)
                for name, run in implementations.items()
            }
            for _ in range(_ROUND_COUNT)
        ]
    return {name: min(seconds[name] for seconds in rounds) for name in implementations}
