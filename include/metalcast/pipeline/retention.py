"""Delete expired cache entries, raw responses and logs; never prices, decisions or forecasts."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from metalcast import clock
from metalcast.error_log import ERROR_LOG_DIRECTORY
from metalcast.forecasting.cache import (
    TAIL_KIND,
    get_fit_kind,
    get_held_out_kind,
    get_prediction_kind,
)
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.stages.ingest import RESPONSES_DIRECTORY
from metalcast.warehouse.stores.cache import prune_cached, read_cached_kinds
from metalcast.warehouse.stores.properties import read_property, write_property
from metalcast.warehouse.stores.state import read_state

_LOG_DIRECTORY = Path("airflow", "logs")
# Calendar days per session: an upper bound, so that holidays never expire an entry in use.
_DAYS_PER_SESSION = 1.7
_QUARTER_SESSIONS = 66
# The prefixes of the cache kinds that are pruned. The others have a bounded size.
_PRUNED_KINDS = {
    kind.partition("/")[0]
    for kind in (
        TAIL_KIND,
        get_fit_kind("", 0),
        get_held_out_kind("", 0),
        get_prediction_kind("", 0),
    )
}


def apply_retention(run: RunContext) -> None:
    """Delete what is unused and older than `operation.keep_days`, at most once a day."""
    settings, now = run.home.settings, clock.get_now()
    expiry = now - timedelta(days=settings.operation.keep_days)
    origin_count = settings.forecast.blend_origins + settings.forecast.backtest_origins
    # By kind of entry: how many sessions before the latest origin a nightly run reads.
    sessions_in_use = {TAIL_KIND: origin_count + settings.training.origins + _QUARTER_SESSIONS}
    for name, model in run.models.items():
        for part in range(model.parts):
            sessions_in_use[get_prediction_kind(name, part)] = origin_count
            for kind in (get_fit_kind(name, part), get_held_out_kind(name, part)):
                sessions_in_use[kind] = origin_count + _QUARTER_SESSIONS

    with run.home.warehouse.begin_write() as connection:
        if read_property(connection, "tidied_on") == str(now.date()):
            return
        write_property(connection, "tidied_on", str(now.date()))
        enabled_series = run.home.catalog.list_forecast_ids()
        for series_id in enabled_series:
            if latest_origin := read_state(connection, series_id).last_origin_date:
                for kind, sessions in sessions_in_use.items():
                    min_date = latest_origin - timedelta(days=sessions * _DAYS_PER_SESSION + 14)
                    prune_cached(connection, series_id, kind, min_date, expiry.date())
        for series_id, kind in read_cached_kinds(connection):
            is_in_use = series_id in enabled_series and kind in sessions_in_use
            if not is_in_use and kind.partition("/")[0] in _PRUNED_KINDS:
                prune_cached(connection, series_id, kind, date.max, expiry.date())
    # The supervisor keeps its own and the services' logs open, and rotates them by size.
    open_logs = set((settings.home / _LOG_DIRECTORY).glob("*.log"))
    for directory in (RESPONSES_DIRECTORY, _LOG_DIRECTORY, ERROR_LOG_DIRECTORY):
        _remove_old_files(settings.home / directory, expiry.timestamp(), open_logs)


def _remove_old_files(directory: Path, min_mtime: float, excluded: Collection[Path]) -> None:
    expired_paths = []
    for path in directory.rglob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < min_mtime and path not in excluded:
                expired_paths.append(path)
    # Files sort before their directories. `rmdir` fails on a directory that holds a newer file.
    for path in sorted(expired_paths, reverse=True):
        with suppress(OSError):
            (path.rmdir if path.is_dir() else path.unlink)()
