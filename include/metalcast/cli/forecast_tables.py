"""Terminal tables of the forecasts, monthly averages, scores and status."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, date
from itertools import product, takewhile
from typing import Any
from zoneinfo import ZoneInfo

from metalcast.cli.terminal import print_line, print_table
from metalcast.domain.editions import ZONE, Edition
from metalcast.domain.vintages import BACKTEST, LIVE, Rows
from metalcast.home import Home
from metalcast.report import formats
from metalcast.report.leaderboard import KEY_HORIZONS, MIN_RANKED_FORECASTS, is_rankable
from metalcast.report.tables import build_leaderboard_table, build_months_table, is_open
from metalcast.warehouse.bi.rows import read_view
from metalcast.warehouse.stores.headlines import read_latest_headline

_PAST_MONTH_COUNT = 3


def build_series_filter(home: Home, series_ids: list[str]) -> dict[str, Any]:
    """Return `read_view` filters for `series_ids`, or none if it is empty. Unknown ids raise."""
    return {"series_id": [home.catalog[name].id for name in series_ids]} if series_ids else {}


def print_latest(
    home: Home, series_ids: list[str], as_of: date | None = None, edition: Edition = Edition.EVENING
) -> None:
    """Print the latest headlines or, with `as_of`, those known at that date's `edition`."""
    filters = build_series_filter(home, series_ids)
    with home.warehouse.begin_read() as connection:
        if as_of:
            rows = []
            for name in filters.get("series_id", home.catalog.list_forecast_ids()):
                if headline := read_latest_headline(
                    connection,
                    name,
                    as_of=as_of,
                    edition=edition,
                ):
                    rows += read_view(
                        connection, "bi_vintages", vintage_id=headline.id, horizon=KEY_HORIZONS
                    )
        else:
            rows = read_view(connection, "bi_latest", horizon=KEY_HORIZONS, **filters)
    if not rows:
        print_line(f"No forecasts from {as_of} or before." if as_of else "No forecasts yet.")
        return
    cells = []
    for row in rows:
        series = home.catalog.series.get(row["series_id"])
        # The first column has a different label in each key horizon's row.
        label = [
            row["series_id"],
            formats.format_unit(series.currency, series.unit) if series else "",
            f"from {row['origin_date']}",
            f"at {formats.format_price(row['origin_price'])}",
        ][KEY_HORIZONS.index(row["horizon"])]
        cells.append(
            (
                label,
                str(row["horizon"]),
                str(row["target_date"]),
                formats.format_price(row["forecast"]),
                formats.format_change(row["forecast"], row["origin_price"]),
                formats.format_range(row["lo_80"], row["hi_80"]),
            )
        )
    headers = ("Series", ">Sessions", "Target", ">Forecast", ">Change", ">80% range")
    print_table(mark_if_simulated(home, "Headline forecasts"), headers, cells)
    _print_editions([row for row in rows if row["horizon"] == 1])


def _print_editions(headlines: Rows) -> None:
    ids_by_description = defaultdict(list)
    for row in headlines:
        description = formats.format_edition(
            row["edition"], row["as_of_date"], row["newest_price_at"]
        )
        if observed_at := row["newest_price_at"]:
            local_time = observed_at.replace(tzinfo=UTC).astimezone(ZoneInfo(ZONE))
            description += f", newest price taken {local_time:%Y-%m-%d %H:%M} London time"
        ids_by_description[description].append(row["series_id"])
    for description, series_ids in ids_by_description.items():
        print_line(f"{description}: {', '.join(series_ids)}")
    print_line()


def print_leaderboard(
    home: Home, series_ids: list[str], models: Sequence[str] = (), benchmark: str | None = None
) -> None:
    """Print each model's scores; with `models` or `benchmark`, on their shared origins only."""
    filters, scope = build_series_filter(home, series_ids), ""
    if models or benchmark:
        from metalcast.evaluation.comparison import compare_stored_forecasts

        compared_ids = series_ids or home.catalog.list_forecast_ids()
        scores = compare_stored_forecasts(
            home, compared_ids, list(models), benchmark or "no_change"
        )
        scope = ", on the same origins"
        if not scores:
            print_line("These models share no origin whose outcome is known yet.")
    else:
        with home.warehouse.begin_read() as connection:
            scores = read_view(connection, "bi_edition_scores", score_window="all", **filters)
    benchmark_label = f"{benchmark or 'no-change'}'s{scope}"
    groups = {
        (kind, edition): [row for row in scores if (row["kind"], row["edition"]) == (kind, edition)]
        for kind, edition in product((BACKTEST, LIVE), Edition)
    }
    has_ranking = any(map(is_rankable, groups.values()))
    omitted = []
    for (kind, edition), group in groups.items():
        if not group:
            continue
        if has_ranking and not is_rankable(group):
            omitted.append(f"{edition} ({kind})")
            continue
        table = build_leaderboard_table(group, kind)
        title = (
            f"Leaderboard, {kind}, {edition}: "
            f"squared error over {benchmark_label}, by sessions ahead"
        )
        caveat = "" if has_ranking else "; too few forecasts for a reliable ranking"
        print_table(mark_if_simulated(home, title + caveat), table.headers, table.rows)
    if omitted:
        names = ", ".join(omitted)
        print_line(f"Not ranked, with under {MIN_RANKED_FORECASTS} forecasts scored: {names}.\n")


def print_months(home: Home, series_id: str, as_of: date | None) -> None:
    with home.warehouse.begin_read() as connection:
        if not as_of:
            months = read_view(connection, "bi_monthly", series_id=series_id)
        elif headline := read_latest_headline(connection, series_id, as_of=as_of):
            months = read_view(connection, "bi_monthly_vintages", vintage_id=headline.id)
        else:
            return
    # An earlier month can stay open permanently, so count only the trailing open months.
    open_count = len(list(takewhile(is_open, reversed(months))))
    table = build_months_table(months[-open_count - _PAST_MONTH_COUNT :])
    if table.rows:
        print_table(
            mark_if_simulated(home, f"Monthly averages of {series_id}"), table.headers, table.rows
        )


def print_status(home: Home, series_ids: list[str]) -> list[str]:
    """Print `bi_status` for `series_ids`, and return the state of each row."""
    with home.warehouse.begin_read() as connection:
        status_rows = read_view(connection, "bi_status", **build_series_filter(home, series_ids))
    columns = ("series_id", "state", "last_price_date", "last_origin_date", "detail")
    rows = [[str(row[column] or "") for column in columns] for row in status_rows]
    print_table(
        mark_if_simulated(home, "Status"),
        ("Series", "State", "Last price", "Last origin", "Detail"),
        rows,
    )
    return [row["state"] for row in status_rows]


def mark_if_simulated(home: Home, title: str) -> str:
    return f"{title} (SIMULATED prices)" if home.settings.simulated else title
