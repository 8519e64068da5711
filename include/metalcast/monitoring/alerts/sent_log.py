"""The log of sent alerts: in the warehouse, or in a file in the home while that is unavailable."""

import json
from contextlib import suppress
from pathlib import Path

from metalcast.monitoring.alerts.timeouts import call_with_timeout
from metalcast.warehouse.connection import Warehouse, WarehouseError
from metalcast.warehouse.stores.alerts import (
    ALL_RECEIVERS,
    AlertKey,
    add_sent_alerts,
    expand_shared_sent_alerts,
    parse_alert_keys,
    read_sent_alerts,
    remove_sent_alerts,
)

# Maps each receiver id to its [series id, name] pairs that the warehouse does not have yet.
_FILE_NAME = "sent-alerts.json"
KeysByReceiver = dict[str, set[AlertKey]]


class SentAlertLog:
    def __init__(self, home: Path, warehouse: Warehouse | None, receiver_ids: list[str]) -> None:
        self._path, self._warehouse, self._receiver_ids = home / _FILE_NAME, warehouse, receiver_ids

    def read_keys(self) -> KeysByReceiver:
        """Return each receiver's open alerts. It takes no write lock, so no writer delays it."""
        file_keys, stored_keys = self._read_file(), {}
        if warehouse := self._warehouse:
            with suppress(WarehouseError, TimeoutError):
                stored_keys = call_with_timeout(lambda: self._read_warehouse(warehouse))
        return {
            receiver_id: file_keys.get(receiver_id, set()) | stored_keys.get(receiver_id, set())
            for receiver_id in self._receiver_ids
        }

    def update_keys(self, added: KeysByReceiver, removed: KeysByReceiver) -> None:
        """Record delivered alerts and recoveries. Both arguments have the same receiver ids."""
        pending = self._read_file()
        for receiver_id, keys in added.items():
            pending[receiver_id] = (pending.get(receiver_id, set()) | keys) - removed[receiver_id]
        if not any(pending.values()) and not any(removed.values()) and not self._path.exists():
            return
        rows = {
            receiver_id: sorted((key.series_id, key.name) for key in keys)
            for receiver_id, keys in pending.items()
        }
        # The file comes first, in case the process is killed while it waits for the write lock.
        # On a full disk the next run repeats the alert, which is the safe way to fail.
        with suppress(OSError):
            self._path.write_text(json.dumps(rows))
        if warehouse := self._warehouse:
            with suppress(WarehouseError, OSError):
                call_with_timeout(lambda: self._write_warehouse(warehouse, pending, removed))
                self._path.unlink()

    def _read_file(self) -> KeysByReceiver:
        try:
            rows_by_receiver = json.loads(self._path.read_text())
        except OSError, ValueError:
            return {}
        return {
            receiver_id: parse_alert_keys(rows) for receiver_id, rows in rows_by_receiver.items()
        }

    def _read_warehouse(self, warehouse: Warehouse) -> KeysByReceiver:
        with warehouse.begin_read() as connection:
            shared_keys = read_sent_alerts(connection, ALL_RECEIVERS)
            return {
                receiver_id: shared_keys | read_sent_alerts(connection, receiver_id)
                for receiver_id in self._receiver_ids
            }

    def _write_warehouse(
        self, warehouse: Warehouse, added: KeysByReceiver, removed: KeysByReceiver
    ) -> None:
        with warehouse.begin_write() as connection:
            expand_shared_sent_alerts(connection, self._receiver_ids)
            for receiver_id, keys in added.items():
                add_sent_alerts(connection, receiver_id, keys)
            for receiver_id, keys in removed.items():
                remove_sent_alerts(connection, receiver_id, keys)
