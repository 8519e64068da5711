"""Terminal tables of spend, and of quarterly, yearly and 3-month prices."""

from metalcast.cli.forecast_tables import mark_if_simulated
from metalcast.cli.terminal import print_line, print_table
from metalcast.domain.attribution import CAUSES, COMPARISONS
from metalcast.domain.exposures import TOTAL
from metalcast.domain.periods import MONTH, QUARTER, YEAR
from metalcast.home import Home
from metalcast.report import formats
from metalcast.report.tables import build_months_table, is_open
from metalcast.spend.queries import IssuedSpend
from metalcast.spend.rows import SpendRow, compute_hedged_share, get_current_month, list_details
from metalcast.warehouse.bi.rows import read_view

_AMOUNT_HEADERS = (">Forecast", ">80% range", ">At risk, 95%", ">Hedged")


def print_spend(home: Home, spend: IssuedSpend, exposure_id: str) -> None:
    """Print the spend of `exposure_id` by period, its changes, and any warnings."""
    currency = spend.book.spend.currency
    rows = [row for row in spend.rows if row["exposure_id"] == exposure_id]
    current_year = get_current_month(rows).year
    has_budget = any(row["budget"] is not None for row in rows)
    subject = "Total spend" if exposure_id == TOTAL else f"Spend on {exposure_id}"
    if spend.failure:
        subject = f"OUT OF DATE: {subject}"
        print_line(spend.failure)
    print_line(f"From the prices of {rows[0]['origin_date']}, {rows[0]['edition']} edition.\n")
    for period_type in (YEAR, QUARTER, MONTH):
        periods = sorted(
            (row for row in rows if row["period_type"] == period_type), key=lambda row: row["month"]
        )
        first_open = next((i for i, r in enumerate(periods) if r["actual"] is None), len(periods))
        print_table(
            mark_if_simulated(home, f"{subject} by {period_type}, {currency}"),
            (
                period_type.capitalize(),
                *_AMOUNT_HEADERS,
                *((">Budget", ">Odds above") if has_budget else ()),
            ),
            [
                (row["period"], *_format_amounts(row), *(_format_budget(row) if has_budget else ()))
                for index, row in enumerate(periods)
                # Of earlier years, print only the periods from the last one before an open one.
                if row["month"].year >= current_year or index >= first_open - 1
            ],
        )
    years = [str(current_year), str(current_year + 1)]
    if exposure_id == TOTAL:
        print_table(
            mark_if_simulated(home, f"By exposure, {currency}"),
            ("Exposure", "Year", *_AMOUNT_HEADERS),
            sorted(
                (row["exposure_id"], row["period"], *_format_amounts(row))
                for row in spend.rows
                if row["period"] in years and row["exposure_id"] != TOTAL
            ),
        )
    changes = sorted(
        (r for r in spend.changes if r["exposure_id"] == exposure_id and r["period"] in years),
        key=lambda row: (row["period"], COMPARISONS.index(row["comparison"])),
    )
    if changes:
        print_table(
            mark_if_simulated(home, f"What has changed, {currency}"),
            ("Year", "Since", ">Change", *(f">{c.replace('_', ' ').capitalize()}" for c in CAUSES)),
            [
                (
                    row["period"],
                    str(row["origin_date_then"]),
                    *(f"{row[column]:+z,.0f}" for column in ("change", *CAUSES)),
                )
                for row in changes
            ],
        )
    # `metalcast status` explains the state of a series or rate, but lists no past gaps.
    hint = " See `metalcast status`." if exposure_id in spend.unhealthy_exposure_ids else ""
    for detail in [] if spend.failure else list_details(rows, exposure_id):
        print_line(f"Take care: {detail}.{hint}")


def _format_amounts(row: SpendRow) -> tuple[str, ...]:
    """Return the cells under `_AMOUNT_HEADERS`."""
    hedged_share = formats.format_share(compute_hedged_share(row))
    if row["forecast"] is None:
        return "unknown", "", "", hedged_share
    if row["actual"] is not None:
        return formats.format_amount(row["actual"]), "fixed", "", hedged_share
    return (
        formats.format_amount(row["forecast"]),
        formats.format_range(row["lo_80"], row["hi_80"], formats.format_amount),
        formats.format_amount(row["at_risk_95"]),
        hedged_share,
    )


def _format_budget(row: SpendRow) -> tuple[str, str]:
    return (
        formats.format_amount(row["budget"]),
        formats.format_odds(row["p_above_budget"], is_certain=row["lo_95"] == row["hi_95"]),
    )


def print_periods_and_forward(home: Home, series_id: str) -> None:
    """Print the open quarters and years of `series_id`, and its 3-month price."""
    with home.warehouse.begin_read() as connection:
        periods = [
            row
            for row in read_view(connection, "bi_periods", series_id=series_id)
            # A session without an accepted price can keep an old period open indefinitely.
            if is_open(row)
            and (not row["origin_date"] or row["month"].year >= row["origin_date"].year - 1)
        ]
        forwards = read_view(connection, "bi_forwards", series_id=series_id)
    if periods:
        table = build_months_table(periods, "Period")
        title = mark_if_simulated(home, f"Quarters and years of {series_id}")
        print_table(title, table.headers, table.rows)
    for row in forwards:
        print_line(
            f"3-month price: {formats.format_price(row['forward_price'])}. "
            f"Cash on {row['target_date']} is forecast at "
            f"{formats.format_price(row['forecast'])}; the odds that it is above the "
            f"3-month price are {formats.format_odds(row['p_above_forward'])}.\n"
        )
