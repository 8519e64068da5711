"""The fault catalogue: each fault's code, severity, series state, alert topic and remediation.

The warehouse stores the values of `FaultKind`, `AlertTopic` and `SeriesState`, so they are fixed.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple


class SeriesState(StrEnum):
    """The values of `bi_status.state`, most severe first."""

    FAILED = "failed"
    STALE = "stale"
    DEGRADED = "degraded"
    WAITING = "waiting"
    OK = "ok"


class AlertTopic(StrEnum):
    """The headings of the runbook, in the order in which an alert message lists them."""

    RUN_FAILED = "run failed"
    OUTAGE = "failed or stale"
    SPEND_FAILED = "spend failed"
    DEGRADED = "degraded"
    DRIFT = "accuracy drift"
    PRICE_HELD = "price held"
    QUOTES_MISSING = "quotes missing"


class FaultKind(StrEnum):
    """A fault's code, and its key in `FAULT_CATALOG`."""

    # Stored per series in the `faults` table:
    RUN = "run"  # the run failed as a whole, or never fetched a source
    FETCH = "fetch"  # the series' source failed while a price was missing
    FETCH_BYPASSED = "fetch_bypassed"  # it failed, but the prices were current or were imported
    FORECAST = "forecast"  # no forecast could be published
    MODEL = "model"  # a blended model failed
    SIGNAL_FEED = "signal_feed"  # a signal's source failed, or its prices are stale
    QUOTE_FEED = "quote_feed"  # the same for a quote, which only the later editions read
    HELD = "held"  # a price that the next forecast would read is held
    OUTDATED = "outdated"  # prices that the latest forecast read have changed
    INPUT = "input"  # there is no late move, or a model has too few prices
    TRIAL = "trial"  # a model on trial failed
    DRIFT = "drift"  # recent errors are far above the long-run errors
    # Stored as an incident without a series:
    SPEND = "spend"  # spend could not be computed
    # Derived when needed, and never stored:
    STALE_PRICES = "stale_prices"
    STALE_FORECAST = "stale_forecast"
    NO_FORECAST = "no_forecast"
    SPEND_INPUT = "spend_input"  # a price or exchange rate that spend reads is stale or missing
    NOTIFICATION = "notification"  # an alert or the heartbeat was not delivered

    @property
    def spec(self) -> FaultSpec:
        return FAULT_CATALOG[self]


class Fault(NamedTuple):
    """A series' stored fault. The field names are columns of the `faults` table."""

    kind: FaultKind
    subject: str  # the signal, model or input at fault; may be empty
    message: str


@dataclass(frozen=True, kw_only=True)
class FaultSpec:
    """One row of the catalogue."""

    severity: Literal["alarm", "warning", "note"]
    # The state that the fault gives its series. None leaves the state unchanged.
    state: SeriesState | None = None
    # None raises no alert.
    alert_topic: AlertTopic | None = None
    # False makes it a warning of the run.
    fails_run: bool = False
    title: str
    effect: str
    # A template; see `format_remediation`.
    remediation: str
    # A label that the page shows beside the series' state, if the state does not imply the fault.
    badge: str = ""

    def format_remediation(self, series_id: str = "") -> str:
        """Return the remediation. Its import command names `series_id`, if one is given."""
        series_option = f" --series {series_id}" if series_id else ""
        return self.remediation.format(
            import_command=f"`metalcast import PATH{series_option}`",
            rerun="trigger the nightly DAG, or `metalcast run`",
        )


# Most severe first. The page's notices and the messages in `bi_status.detail` follow this order.
FAULT_CATALOG = {
    FaultKind.RUN: FaultSpec(
        severity="alarm",
        state=SeriesState.FAILED,
        alert_topic=AlertTopic.RUN_FAILED,
        fails_run=True,
        title="The last run failed",
        effect="The forecasts below are from an earlier run.",
        remediation="Fix the cause, then {rerun}.",
    ),
    FaultKind.FETCH: FaultSpec(
        severity="alarm",
        state=SeriesState.FAILED,
        alert_topic=AlertTopic.OUTAGE,
        fails_run=True,
        title="A price source failed",
        effect="The forecast uses the prices from before the failure.",
        remediation="Wait for the source, or load the prices with {import_command}. Then {rerun}.",
    ),
    FaultKind.FORECAST: FaultSpec(
        severity="alarm",
        state=SeriesState.FAILED,
        alert_topic=AlertTopic.OUTAGE,
        fails_run=True,
        title="No new forecast could be made",
        effect="Any forecast shown is an earlier one.",
        remediation="Fix the cause, which the run's log has in full. Then {rerun}.",
    ),
    FaultKind.STALE_PRICES: FaultSpec(
        severity="alarm",
        state=SeriesState.STALE,
        alert_topic=AlertTopic.OUTAGE,
        fails_run=True,
        title="Prices are late",
        effect="These forecasts start from an old price.",
        remediation="Check the source, or load the prices with {import_command}. If the market "
        "was closed, add the dates to its calendar's `closed`. Then {rerun}.",
    ),
    FaultKind.STALE_FORECAST: FaultSpec(
        severity="alarm",
        state=SeriesState.STALE,
        alert_topic=AlertTopic.OUTAGE,
        fails_run=True,
        title="Forecasts are out of date",
        effect="Newer prices have arrived, and no forecast has been made from them.",
        remediation="Check that the nightly DAG is not paused. Then {rerun}.",
    ),
    FaultKind.SPEND: FaultSpec(
        severity="alarm",
        alert_topic=AlertTopic.SPEND_FAILED,
        fails_run=True,
        title="Spend could not be updated",
        effect="Any spend below is out of date. The price forecasts do not depend on it.",
        remediation="Fix the cause, then {rerun}.",
    ),
    FaultKind.SPEND_INPUT: FaultSpec(
        severity="alarm",
        title="Spend cannot be relied on",
        effect="A price or exchange rate that it uses is stale or missing.",
        remediation="Load the missing prices with `metalcast fetch` or {import_command}. "
        "Then {rerun}.",
    ),
    FaultKind.HELD: FaultSpec(
        severity="warning",
        state=SeriesState.DEGRADED,
        alert_topic=AlertTopic.PRICE_HELD,
        title="Prices are held for review",
        effect="They failed validation, so they are not accepted. The forecast ranges allow for "
        "them to be correct.",
        remediation="Check each price against a second source, and run one of its commands. "
        "Then {rerun}.",
        badge="price held",
    ),
    FaultKind.FETCH_BYPASSED: FaultSpec(
        severity="warning",
        state=SeriesState.DEGRADED,
        alert_topic=AlertTopic.OUTAGE,
        title="A price source is down",
        effect="No price was missing when it last failed, or prices have been imported since.",
        remediation="Until the source recovers, load each new price with {import_command}. "
        "Then {rerun}.",
        badge="source down",
    ),
    FaultKind.DRIFT: FaultSpec(
        severity="warning",
        alert_topic=AlertTopic.DRIFT,
        title="Accuracy has drifted",
        effect="Recent forecasts were much worse than the long-run scores below suggest. An error "
        "of 1 is no better than repeating the last fixing.",
        remediation="Check that the evening close is still the same instrument, taken at the same "
        "hour. If it is, the market has changed: trust the forecast less until this clears.",
        badge="accuracy drift",
    ),
    FaultKind.SIGNAL_FEED: FaultSpec(
        severity="warning",
        state=SeriesState.DEGRADED,
        alert_topic=AlertTopic.DEGRADED,
        title="A supporting price is not arriving",
        effect="Without an evening close, the next session's forecast is little more than the "
        "last fixing.",
        remediation="Wait for the source, or load the prices with {import_command}. Then {rerun}.",
    ),
    FaultKind.MODEL: FaultSpec(
        severity="warning",
        state=SeriesState.DEGRADED,
        alert_topic=AlertTopic.DEGRADED,
        fails_run=True,
        title="A model failed",
        effect="The forecast comes from the other models.",
        remediation="Read the log of its `train` task. `forecast.disabled_models` disables it.",
    ),
    FaultKind.OUTDATED: FaultSpec(
        severity="warning",
        state=SeriesState.WAITING,
        title="Prices changed after the forecast",
        effect="The forecast shown does not reflect the change.",
        remediation="To update it, {rerun}.",
        badge="outdated",
    ),
    # No alert: one market's holiday is enough to cause a missing late move.
    FaultKind.INPUT: FaultSpec(
        severity="note",
        state=SeriesState.DEGRADED,
        title="An input or a model is missing",
        effect="The forecast was published without it.",
        remediation="Nothing, unless it persists: one market's holiday is enough to cause it. "
        "If it does, load the missing prices with {import_command}. Then {rerun}.",
    ),
    FaultKind.QUOTE_FEED: FaultSpec(
        severity="note",
        alert_topic=AlertTopic.QUOTES_MISSING,
        title="Morning quotes are not arriving",
        effect="The evening edition is published, without the early and morning updates.",
        remediation="Nothing yet, as only the later editions need them. If it persists, check "
        "the quote's source.",
    ),
    FaultKind.TRIAL: FaultSpec(
        severity="note",
        title="A model on trial failed",
        effect="No forecast depends on it.",
        remediation="Read the log of its `train` task, or add it to `forecast.disabled_models`.",
    ),
    FaultKind.NO_FORECAST: FaultSpec(
        severity="note",
        state=SeriesState.WAITING,
        title="No forecast yet",
        effect="The first nightly run fetches the prices, and takes several minutes.",
        remediation="Wait, or {rerun}. {import_command} loads prices from your own files.",
    ),
    FaultKind.NOTIFICATION: FaultSpec(
        severity="note",
        title="A notification was not delivered",
        effect="No forecast depends on it.",
        remediation="Check the alert and heartbeat URLs, and that their services are up.",
    ),
}

# Failures of a series' own source, and of the sources of its signals.
SOURCE_FAULTS = (FaultKind.FETCH, FaultKind.FETCH_BYPASSED)
SIGNAL_FAULTS = (FaultKind.SIGNAL_FEED, FaultKind.QUOTE_FEED)
