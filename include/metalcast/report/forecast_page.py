"""The Forecasts page, served in Airflow with one series in detail or written with all of them."""

from metalcast import clock
from metalcast.home import Home
from metalcast.report.html import render_template
from metalcast.report.leaderboard import KEY_HORIZONS
from metalcast.report.notices import build_notices
from metalcast.report.overview import read_overview
from metalcast.report.quarantine import read_quarantine
from metalcast.report.series_panel import read_series_panel
from metalcast.report.spend import read_spend_section


def render_forecast_page(home: Home, *, is_served: bool, series_id: str | None = None) -> str:
    """Render the page with a panel for every series that has prices.

    With `is_served`, render only the panel of `series_id`, or of the first such series.
    """
    with home.warehouse.begin_read() as connection:
        overview = read_overview(connection, home.catalog)
        quarantine = read_quarantine(connection, home.catalog, overview)
        panel_ids = [name for name, row in overview.items() if row.status["last_price_date"]]
        if is_served:
            panel_ids = [n for n in overview if n == series_id] if series_id else panel_ids[:1]
        panels = {n: read_series_panel(connection, home.catalog, overview[n]) for n in panel_ids}
        spend_failure = home.find_spend_failure(connection)
        spend = read_spend_section(connection, home.catalog, has_failed=bool(spend_failure))
    return render_template(
        "forecasts.html",
        is_served=is_served,
        unknown_series_id=series_id if series_id not in overview else None,
        attention=build_notices(home.catalog, overview, quarantine, spend, spend_failure),
        overview=overview,
        spend=spend,
        spend_failure=spend_failure,
        panels=panels,
        quarantine=quarantine,
        horizons=KEY_HORIZONS,
        is_simulated=home.settings.simulated,
        now=clock.get_now(),
    )
