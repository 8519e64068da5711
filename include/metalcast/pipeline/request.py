"""The parameters of a run or a backtest. Every task derives its work from these alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

from metalcast import clock
from metalcast.domain.editions import Edition, get_latest_edition
from metalcast.errors import MetalcastError

# The key in a DAG run's `conf` for its first and latest start times, in ISO format.
START_TIMES_KEY = "metalcast_start_times"
# How far in the future a run's date may be: the trigger form uses the browser's clock.
MAX_CLOCK_SKEW = timedelta(minutes=5)


class RunRequestError(MetalcastError):
    """A parameter of the request is invalid. The installation is healthy, so no alert is sent."""


@dataclass(frozen=True)
class RunRequest:
    run_id: str
    as_of: date
    # Whether the run is about the present, and so sets the series' states and sends alerts.
    is_live: bool
    named_series: tuple[str, ...] = ()
    fetch: bool = False
    # A backtest's first and last origin; a nightly run has none.
    span: tuple[date, date] | None = None
    named_models: tuple[str, ...] = ()
    edition: Edition = Edition.EVENING


def build_nightly_request(
    run_id: str,
    as_of: date | None = None,
    series: tuple[str, ...] = (),
    fetch: bool = True,
    edition: Edition | None = None,
) -> RunRequest:
    """Build a run's request.

    `as_of` defaults to yesterday. `edition` defaults to the evening if `as_of` is given, and
    otherwise to the latest edition whose cutoff has passed.
    """
    now, yesterday = clock.get_now(), clock.get_yesterday()
    edition = edition or (Edition.EVENING if as_of else get_latest_edition(yesterday, now))
    as_of = as_of or yesterday
    if as_of > yesterday + timedelta(days=1):
        raise RunRequestError(f"The as-of date {as_of} is in the future. Use today or earlier.")
    if edition is not Edition.EVENING and edition.get_cutoff(as_of) > now:
        raise RunRequestError(
            f"The {edition} edition as of {as_of} is cut off at "
            f"{edition.get_cutoff(as_of):%H:%M on %Y-%m-%d}, London time. Run it after that."
        )
    return RunRequest(run_id, as_of, as_of >= yesterday, series, fetch, edition=edition)


def build_backtest_request(
    run_id: str,
    first: date,
    last: date | None = None,
    series: tuple[str, ...] = (),
    models: tuple[str, ...] = (),
    edition: Edition = Edition.EVENING,
) -> RunRequest:
    """Build a request for the origins from `first` to `last`, which defaults to yesterday."""
    yesterday = clock.get_yesterday()
    last = last or yesterday
    if first > last:
        raise RunRequestError(f"The backtest would start on {first}, after its end on {last}.")
    return RunRequest(
        run_id,
        as_of=yesterday,
        is_live=False,
        named_series=series,
        span=(first, last),
        named_models=models,
        edition=edition,
    )


def parse_nightly_params(
    run_id: str,
    params: Mapping[str, Any],
    requested_time: datetime | None,
    is_backfill: bool,
    start_times: Sequence[datetime] = (),
) -> RunRequest:
    """Build a request from a DAG run's `params` and times, so that all its tasks agree on it.

    Without `requested_time`, the run is for the first of its `start_times`, however late that was.
    The last of them, which clearing the run renews, decides whether it is live.
    """
    start_times = start_times or [clock.get_now()]
    as_of, edition = _parse_date(params, "as_of"), _parse_edition(params)
    if not as_of:
        run_time = requested_time or start_times[0]
        as_of = clock.get_previous_date(run_time)
        edition = edition or get_latest_edition(as_of, min(run_time, start_times[0]))
    fetch = not params.get("skip_fetch") and not is_backfill
    request = build_nightly_request(run_id, as_of, _parse_names(params, "series"), fetch, edition)
    return replace(request, is_live=as_of >= clock.get_previous_date(start_times[-1]))


def parse_backtest_params(run_id: str, params: Mapping[str, Any]) -> RunRequest:
    if not (first := _parse_date(params, "from")):
        raise RunRequestError("A backtest needs its first origin. Fill in `from`.")
    return build_backtest_request(
        run_id,
        first,
        _parse_date(params, "to"),
        _parse_names(params, "series"),
        _parse_names(params, "models"),
        _parse_edition(params) or Edition.EVENING,
    )


def _parse_edition(params: Mapping[str, Any]) -> Edition | None:
    text = params.get("edition")
    try:
        return Edition(text) if text else None
    except ValueError:
        raise RunRequestError(f"`edition` is {text!r}. Choose from {', '.join(Edition)}.") from None


def _parse_names(params: Mapping[str, Any], field: str) -> tuple[str, ...]:
    """Split on whitespace and commas, which the form's text box passes through as typed."""
    return tuple(" ".join(map(str, params.get(field) or ())).replace(",", " ").split())


def _parse_date(params: Mapping[str, Any], field: str) -> date | None:
    text = params.get(field)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise RunRequestError(
            f"`{field}` is {text!r}, not a date. Write it like 2027-03-31."
        ) from None
