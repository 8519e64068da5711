"""Models ranked by next-day error."""

from dataclasses import dataclass
from math import inf
from statistics import geometric_mean
from typing import Any

from metalcast.domain import horizons

KEY_HORIZONS: list[int] = horizons.KEY_HORIZONS.tolist()
MIN_RANKED_FORECASTS = 20


@dataclass(frozen=True)
class LeaderboardEntry:
    model: str
    # Per key horizon: the geometric mean of mse_ratio over series, and the forecast count.
    ratios: list[float | None]
    counts: list[int]


def is_rankable(scores: list[dict[str, Any]]) -> bool:
    """Return whether some model has `MIN_RANKED_FORECASTS` scored next-session forecasts."""
    return any(entry.counts[0] >= MIN_RANKED_FORECASTS for entry in build_leaderboard(scores))


def build_leaderboard(scores: list[dict[str, Any]]) -> list[LeaderboardEntry]:
    """Rank the models in `scores`, which are rows of `bi_scores` of one kind and window."""
    entries = []
    for model in sorted({row["model"] for row in scores}):
        model_scores = [row for row in scores if row["model"] == model and row["mse_ratio"]]
        ratios = [
            [row["mse_ratio"] for row in model_scores if row["horizon"] == h] for h in KEY_HORIZONS
        ]
        counts = [
            sum(row["n"] for row in model_scores if row["horizon"] == h) for h in KEY_HORIZONS
        ]
        entries.append(
            LeaderboardEntry(model, [geometric_mean(r) if r else None for r in ratios], counts)
        )
    return sorted(entries, key=lambda entry: entry.ratios[0] or inf)
