"""The state that the stages of a run share within one process."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cached_property

from sqlalchemy import Connection

from metalcast.domain.faults import FaultKind
from metalcast.domain.vintages import HEADLINE
from metalcast.error_log import log_traceback, redact_secrets
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.models.registry import is_blended, load_enabled_models
from metalcast.monitoring.run_result import RunFault
from metalcast.pipeline.plan import SeriesPlan
from metalcast.pipeline.request import RunRequest
from metalcast.warehouse.connection import WarehouseError
from metalcast.warehouse.stores.deliveries import list_delivered_series
from metalcast.warehouse.stores.state import read_state, set_fault

_MAX_ERROR_LENGTH = 300


class RunContext:
    """A request, its home, the enabled models and each series' plan."""

    def __init__(self, home: Home, request: RunRequest) -> None:
        self.home = home
        self.request = request
        self.models = load_enabled_models(home.settings)
        # From this process and its workers. The warehouse has them too, for `bi_status`.
        self.faults: list[RunFault] = []
        # The number of vintages that this process has written, by series id.
        self.published_counts: dict[str, int] = {}
        self._plans: dict[str, SeriesPlan] = {}
        for name in request.named_models:
            if name not in (*self.models, HEADLINE):
                raise MetalcastError(
                    f"There is no enabled model {name!r}. "
                    f"Choose from {', '.join((*self.models, HEADLINE))}."
                )
        for series_id in request.named_series:
            if home.catalog[series_id].id not in home.catalog.list_forecast_ids():
                raise MetalcastError(
                    f"{series_id} is a signal or is switched off, so it is not forecast. "
                    f"Choose from {', '.join(home.catalog.list_forecast_ids())}."
                )

    @cached_property
    def series_ids(self) -> list[str]:
        """The requested series or, by default, all that have prices or will be fetched."""
        if self.request.named_series:
            return list(dict.fromkeys(self.request.named_series))
        with self.home.warehouse.begin_read() as connection:
            eligible_ids = set(list_delivered_series(connection))
        if self.request.fetch:
            # This leaves out a series whose import was undone, which has no source.
            eligible_ids.update(self.home.settings.series)
        series_ids = [
            name for name in self.home.catalog.list_forecast_ids() if name in eligible_ids
        ]
        if not series_ids and not self.request.fetch:
            raise MetalcastError(
                "There are no prices yet to forecast. Get some with `metalcast fetch` or "
                "`metalcast import PATH`, or try `metalcast demo`."
            )
        return series_ids

    def get_plan(self, series_id: str) -> SeriesPlan:
        if series_id not in self._plans:
            with self.home.warehouse.begin_read() as connection:
                return self.refresh_plan(connection, series_id)
        return self._plans[series_id]

    def refresh_plan(self, connection: Connection, series_id: str) -> SeriesPlan:
        """Return the series' plan, rebuilt if its prices have changed."""
        if series_id not in self._plans or not self._plans[series_id].is_current(connection):
            self._plans.pop(series_id, None)
            self._plans[series_id] = SeriesPlan(
                connection, self.home, self.request, self.models, series_id
            )
        return self._plans[series_id]

    def list_pending_series(self) -> list[str]:
        """Return the ids of the series that have vintages to publish."""
        return [series_id for series_id in self.series_ids if self._has_pending(series_id)]

    @contextmanager
    def isolate_failures(self, series_id: str, kind: FaultKind, model: str = "") -> Iterator[None]:
        """Record and suppress any error but the warehouse's, so that other work continues."""
        try:
            yield
        except WarehouseError:
            raise
        except MetalcastError as error:
            self.record_failure(series_id, kind, str(error), model)
        except (Exception, SystemExit) as error:
            directory = self.home.settings.home
            text = " ".join(redact_secrets(directory, str(error)).split())[:_MAX_ERROR_LENGTH]
            message = (
                f"{model or 'Publishing'} failed for {series_id} "
                f"({type(error).__name__}: {text}). {log_traceback(directory, error)}"
            )
            self.record_failure(series_id, kind, message, model)

    def record_failure(self, series_id: str, kind: FaultKind, message: str, model: str) -> None:
        """Add a fault to the run and the series. For a `model` on trial, it is only a warning."""
        if model and not is_blended(model, self.home.settings):
            kind = FaultKind.TRIAL
            message += " It is on trial, so no headline is affected."
        self.faults.append(RunFault(kind, message, series_id))
        with self.home.warehouse.begin_write() as connection:
            if self.updates_current_status(connection, series_id):
                set_fault(connection, series_id, kind, message, model)

    def updates_current_status(self, connection: Connection, series_id: str) -> bool:
        """Return whether the run may set or clear faults, which a run about the past must not."""
        last_origin = read_state(connection, series_id).last_origin_date or date.min
        return self.request.is_live or (not self.request.span and self.request.as_of >= last_origin)

    def _has_pending(self, series_id: str) -> bool:
        try:
            return bool(self.get_plan(series_id).pending)
        except WarehouseError:
            raise
        except MetalcastError:
            # `finish_run` reports a series that cannot be planned.
            return False
