"""Queries for stored headlines and their daily and monthly rows."""

from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, select

from metalcast.domain.editions import Edition
from metalcast.domain.vintages import HEADLINE, LIVE, Rows
from metalcast.warehouse.schema import tables

_vintages, _forecasts = tables.vintages.c, tables.forecasts.c
_LATE_MOVE_MODEL = "late_close"


class StoredHeadline(NamedTuple):
    """A headline's columns of the `vintages` table."""

    id: int
    series_id: str
    kind: str
    edition: Edition
    origin_date: date
    origin_price: float
    as_of_date: date

    @property
    def evening_date(self) -> date:
        """The `as_of_date` of the evening edition that this headline is or follows."""
        return self.as_of_date - timedelta(days=self.edition.days_after)


def read_latest_headline(
    connection: Connection,
    series_id: str,
    *,
    max_origin: date | None = None,
    as_of: date | None = None,
    edition: Edition | None = None,
) -> StoredHeadline | None:
    """Return the headline with the latest origin that is not withdrawn.

    Without a date, this is the one in `bi_latest`. With a date, it is chosen as in `bi_forecasts`,
    so it may be a walk-forward backtest, which has only the key horizons.

    Args:
        max_origin: The latest origin to consider.
        as_of: Consider only headlines that use no price taken after this day.
        edition: The latest edition of that date to consider. For `max_origin` the default is
            all. For `as_of` it is the evening; a later edition also admits the next morning's
            quotes, and excludes walk-forward backtests.
    """
    query = select(*_vintages[*StoredHeadline._fields]).where(
        _vintages.series_id == series_id, _vintages.model == HEADLINE, ~_vintages.is_withdrawn
    )
    editions = [each.value for each in Edition if not edition or each.number <= edition.number]
    is_evening_cutoff = edition in (None, Edition.EVENING)
    if max_origin:
        is_in_range = (_vintages.origin_date < max_origin) | _vintages.edition.in_(editions)
        query = query.where(_vintages.origin_date <= max_origin, is_in_range)
    if as_of:
        next_day = as_of + timedelta(days=1)
        # An `as_of_date` after `as_of` does not imply a price after the cutoff.
        if is_evening_cutoff:
            is_before_cutoff = (_vintages.edition == Edition.EVENING.value) & (
                _vintages.newest_price_at < datetime.combine(next_day, time())
            )
        else:
            is_before_cutoff = _vintages.edition.in_(editions[1:]) & (
                _vintages.as_of_date == next_day
            )
        query = query.where(
            _vintages.origin_date <= as_of, (_vintages.as_of_date <= as_of) | is_before_cutoff
        )
    precedence = build_precedence(_vintages)
    if not (max_origin or (as_of and is_evening_cutoff)):
        query, precedence = query.where(_vintages.is_full), _vintages.kind == LIVE
    query = query.order_by(_vintages.origin_date.desc(), precedence.desc(), _vintages.id.desc())
    row = connection.execute(query.limit(1)).first()
    return StoredHeadline(*row)._replace(edition=Edition(row.edition)) if row else None


def build_precedence(vintage_columns: Any) -> ColumnElement[Any]:
    """Rank the vintages of one origin: live is highest, then backtests by edition."""
    by_edition = ((vintage_columns.edition == each.value, each.number) for each in Edition)
    return case((vintage_columns.kind == LIVE, len(Edition)), *by_edition)


def read_point_forecasts(connection: Connection, vintage_id: int) -> dict[int, float]:
    """Return the vintage's point forecasts by horizon."""
    query = select(*_forecasts["horizon", "forecast"]).where(_forecasts.vintage_id == vintage_id)
    return dict(connection.execute(query.order_by(_forecasts.horizon)).all())


def read_late_move(connection: Connection, headline: StoredHeadline) -> float:
    """Return the late move up to the headline's cutoff, in price units; 0 if there is none."""
    query = (
        select(_forecasts.forecast - _vintages.origin_price)
        .join_from(tables.vintages, tables.forecasts)
        .where(
            _vintages.series_id == headline.series_id,
            _vintages.origin_date == headline.origin_date,
            _vintages.kind == headline.kind,
            _vintages.edition == str(headline.edition),
            _vintages.model == _LATE_MOVE_MODEL,
            ~_vintages.is_withdrawn,
            _forecasts.horizon == 1,
        )
    )
    return connection.scalar(query.order_by(_vintages.id.desc()).limit(1)) or 0.0


def read_open_months(connection: Connection, vintage_id: int) -> Rows:
    """Return the vintage's monthly-average forecasts, in order of month."""
    months = tables.monthly_forecasts.c
    query = select(*months["month", "sessions_total", "sessions_fixed", "forecast", "no_change"])
    query = query.where(months.vintage_id == vintage_id).order_by(months.month)
    return [row._asdict() for row in connection.execute(query)]


def read_past_months(connection: Connection, series_id: str, first_month: date) -> Rows:
    """Return the averages of the months from `first_month` whose sessions are all past."""
    months = tables.past_months.c
    query = select(*months["month", "sessions_total", "sessions_fixed", "forecast"])
    query = query.where(months.series_id == series_id, months.month >= first_month)
    return [row._asdict() for row in connection.execute(query)]
