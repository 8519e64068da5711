"""The first table of docs/performance.md: both sides of every ratio, timed in one run."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from benchmarks import ordinary_night, sifting
from benchmarks.comparison import Comparison, run_in_new_process
from benchmarks.homes import print_markdown
from benchmarks.markets import DEFAULT_SERIES_COUNT
from benchmarks.nights import compare_nights
from benchmarks.training import time_training

RESULTS_PATH = Path(__file__).with_name("results.json")


def compare_eemd() -> Iterator[Comparison]:
    min_ratios: dict[int, dict[str, float | None]] = {
        256: {"pyemd-rs": 10, "PyEMD": 100, "emd": 10},
        2400: {"pyemd-rs": None, "PyEMD": 75, "emd": 10},
    }
    for point_count, min_ratio_by_library in min_ratios.items():
        seconds = sifting.time_eemd(point_count)
        for library, min_ratio in min_ratio_by_library.items():
            workload = f"EEMD, {point_count} points, against `{library}`"
            yield Comparison(workload, seconds["metalcast"], seconds[library], min_ratio)


def compare_lstm_training() -> Iterator[Comparison]:
    for label, series_count, min_ratio in (
        ("All", DEFAULT_SERIES_COUNT, 3),
        ("One series'", 1, None),
    ):
        seconds = run_in_new_process(time_training, series_count, False)
        baseline = run_in_new_process(time_training, series_count, True)
        workload = f"{label} component LSTMs, against `model.fit`"
        yield Comparison(workload, seconds, baseline, min_ratio)


# By name: the function that times a group, and the text to print under the table.
GROUPS: dict[str, tuple[Callable[[], Iterator[Comparison]], str]] = {
    "eemd": (compare_eemd, sifting.WORKLOAD_DESCRIPTION),
    "lstms": (compare_lstm_training, ""),
    "nights": (compare_nights, ordinary_night.WORKLOAD_DESCRIPTION),
    # The recipe takes over ten minutes.
    "quick_nights": (
        partial(compare_nights, with_recipe=False),
        ordinary_night.WORKLOAD_DESCRIPTION,
    ),
    "statsforecast": (
        ordinary_night.compare_with_statsforecast,
        ordinary_night.WORKLOAD_DESCRIPTION,
    ),
}


def main(group_names: list[str]) -> None:
    if not set(group_names) <= GROUPS.keys():
        sys.exit(f"Choose from {', '.join(GROUPS)}.")
    comparisons, descriptions = [], []
    for name in group_names:
        print(f"Timing {name}...", file=sys.stderr)
        compare, description = GROUPS[name]
        descriptions.append(description)
        for comparison in compare():
            print(comparison, file=sys.stderr)
            comparisons.append(comparison)
    table = [
        [
            row.workload,
            *(f"{value:.3g} {row.unit}" for value in (row.cost, row.baseline_cost)),
            f"{row.ratio:.1f}",
            f"{row.min_ratio}, {'met' if row.meets_target else 'MISSED'}" if row.min_ratio else "",
        ]
        for row in comparisons
    ]
    print_markdown("Speed", ["Work", "Ours", "Other", "Ratio", "Target"], table)
    for description in filter(None, dict.fromkeys(descriptions)):
        print(f"\n{description}")
    results = [
        asdict(row) | {"ratio": row.ratio, "meets_target": row.meets_target} for row in comparisons
    ]
    RESULTS_PATH.write_text(json.dumps(results, indent=2) + "\n")
    print(f"\nAs JSON: {RESULTS_PATH}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["eemd", "lstms", "nights"])
