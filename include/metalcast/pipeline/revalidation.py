"""Updating validation results and spend after prices change outside a run."""

from metalcast.home import Home
from metalcast.pipeline.stages.validate import validate_prices
from metalcast.progress import ProgressTracker, skip_tracking
from metalcast.spend.refresh import refresh_spend


def revalidate_prices(home: Home, track: ProgressTracker = skip_tracking) -> None:
    with home.warehouse.reuse_connections():
        validate_prices(home, track)
        with home.warehouse.begin_write() as connection:
            refresh_spend(connection, home)
