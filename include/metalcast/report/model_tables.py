"""The scores of a series' models, their weights in the headline, and their shrinkage factors."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import partial

from sqlalchemy import Connection

from metalcast.domain.editions import Edition
from metalcast.domain.periods import QUARTER, Period, to_month_number
from metalcast.domain.vintages import BACKTEST, HEADLINE, LIVE, Rows
from metalcast.report import formats
from metalcast.report.leaderboard import is_rankable
from metalcast.report.tables import TextTable, build_leaderboard_table
from metalcast.warehouse.bi.rows import read_view

# By model, values from 0 to 1 in horizon order.
SharesByModel = dict[str, list[float]]


@dataclass(frozen=True)
class ModelTables:
    leaderboards: dict[str, TextTable]  # by vintage kind
    unrankable_kinds: set[str]
    editions: TextTable
    weights: SharesByModel
    kept_shares: SharesByModel
    # By model, "N of M": the quarters whose `kept_share` for the next session was zero.
    idle_quarters: dict[str, str]
    descriptions: dict[str, str]
    trial_models: set[str]


def read_model_tables(connection: Connection, series_id: str, origin: date) -> ModelTables:
    read_rows = partial(read_view, connection, series_id=series_id)
    models, scores = read_view(connection, "bi_models"), read_rows("bi_scores", score_window="all")
    leaderboards = {kind: build_leaderboard_table(scores, kind) for kind in (LIVE, BACKTEST)}
    weights = _group_by_model(read_rows("bi_weights", origin_date=origin), "weight")
    enabled_models = [row["model"] for row in models if row["is_enabled"]]
    quarter_start, _ = Period.from_month(QUARTER, to_month_number(origin)).days
    kept_by_quarter = _group_by_model(read_rows("bi_training", horizon=1), "kept_share")
    return ModelTables(
        leaderboards={kind: table for kind, table in leaderboards.items() if table.rows},
        unrankable_kinds={
            kind
            for kind in leaderboards
            if not is_rankable([r for r in scores if r["kind"] == kind])
        },
        editions=_build_editions_table(
            read_rows("bi_edition_scores", score_window="all", model=HEADLINE, horizon=1)
        ),
        weights=dict(sorted(weights.items(), key=lambda item: -sum(item[1]))),
        kept_shares=_group_by_model(
            read_rows("bi_training", quarter=quarter_start, model=enabled_models), "kept_share"
        ),
        idle_quarters={
            model: f"{shares.count(0)} of {len(shares)}"
            for model, shares in kept_by_quarter.items()
        },
        descriptions={row["model"]: row["description"] for row in models},
        trial_models={row["model"] for row in models if row["is_on_trial"]},
    )


def _group_by_model(rows: Rows, column: str) -> SharesByModel:
    shares = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["horizon"]):
        shares[row["model"]].append(row[column])
    return dict(shares)


def _build_editions_table(scores: Rows) -> TextTable:
    return TextTable(
        ["Edition", ">Forecasts scored", ">Error", ">Inside 80% range"],
        [
            [
                f"{row['edition'].capitalize()}, {row['kind']}",
                f"{row['n']:,}",
                formats.format_ratio(row["mse_ratio"]),
                formats.format_share(row["coverage_80"]),
            ]
            for row in sorted(scores, key=lambda row: Edition(row["edition"]).number)
        ],
    )
