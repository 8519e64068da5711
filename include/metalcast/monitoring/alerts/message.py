"""Building a receiver's one message per run, and fitting it to the service's length limit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from metalcast.domain.faults import AlertTopic
from metalcast.monitoring.alerts.conditions import AlertState
from metalcast.warehouse.stores.alerts import AlertKey

_TRUNCATION_NOTE = "See `metalcast status` and `metalcast prices held` for the rest."
_RECOVERED = "recovered"


class MessageEntry(NamedTuple):
    """The paragraph for one series and topic."""

    series_id: str
    heading: str
    text: str


@dataclass(frozen=True)
class AlertMessage:
    alerts: list[MessageEntry]
    recoveries: list[MessageEntry]

    @property
    def title(self) -> str:
        alert_label = "new problem" if len(self.alerts) == 1 else "new problems"
        counts = {alert_label: len(self.alerts), _RECOVERED: len(self.recoveries)}
        return "metalcast: " + ", ".join(f"{n} {label}" for label, n in counts.items() if n)

    def format_body(self, max_length: int) -> str:
        """Return every entry if they fit in `max_length` characters.

        Otherwise return the series ids by topic, followed by as many entries as fit.
        """
        first_text, *other_texts = texts = [entry.text for entry in self.alerts + self.recoveries]
        if len(full_body := "\n\n".join(texts)) <= max_length:
            return full_body
        body, footer = f"{self._format_summary()}\n\n{first_text}", f"\n\n{_TRUNCATION_NOTE}"
        if len(body + footer) > max_length:
            # Under a limit as low as an SMS's, the note would displace the alert itself.
            footer = "..." + (footer if max_length > 4 * len(footer) else "")
            return body[: max(max_length - len(footer), 0)] + footer
        for text in other_texts:
            if len(extended_body := f"{body}\n\n{text}") + len(footer) > max_length:
                break
            body = extended_body
        return body + footer

    def _format_summary(self) -> str:
        ids_by_heading = defaultdict(list)
        for entry in self.alerts + self.recoveries:
            ids_by_heading[entry.heading].append(entry.series_id)
        return "\n".join(
            f"{heading.capitalize()}: {', '.join(dict.fromkeys(series_ids))}"
            for heading, series_ids in ids_by_heading.items()
        )


def build_message(state: AlertState, sent_keys: set[AlertKey]) -> AlertMessage | None:
    """Return the message for a receiver that was sent `sent_keys`, or None if nothing changed."""
    ended_keys = {_get_recovery_key(key) for key in sent_keys if state.has_ended(key)}
    ended_keys -= set(map(_get_recovery_key, state.active_alerts))
    new_keys = state.active_alerts.keys() - sent_keys
    alerts = [_build_alert_entry(state, keys) for keys in _group_keys(new_keys)]
    recoveries = [_build_recovery_entry(state, keys) for keys in _group_keys(ended_keys)]
    return AlertMessage(alerts, recoveries) if alerts or recoveries else None


def _get_recovery_key(key: AlertKey) -> AlertKey:
    """Return the key under which the recovery from `key` is reported.

    Each held price recovers separately. Any other topic recovers once, when its last condition
    ends, so several failed runs or failing signals give one recovery.
    """
    return key if key.topic is AlertTopic.PRICE_HELD else key._replace(suffix="")


def _group_keys(keys: Iterable[AlertKey]) -> list[list[AlertKey]]:
    """Group `keys` by topic and series, in topic order. One feed can have hundreds held."""
    groups = defaultdict(list)
    for key in sorted(keys, key=lambda key: (list(AlertTopic).index(key.topic), key)):
        groups[key.topic, key.series_id].append(key)
    return list(groups.values())


def _build_alert_entry(state: AlertState, keys: list[AlertKey]) -> MessageEntry:
    series_id, topic, _ = keys[0]
    described_keys = keys[-1:] if topic is AlertTopic.PRICE_HELD else keys
    alerts = [state.active_alerts[key] for key in described_keys]
    cause = " ".join(dict.fromkeys(alert.cause for alert in alerts))
    remediation = " ".join(dict.fromkeys(alert.remediation for alert in alerts))
    text = (
        f"{series_id}: {_format_group_name(keys)}\nCause: {cause}\n"
        f"BI shows: {state.bi_states[series_id]}\nWhat to do: {remediation} (runbook: {topic})"
    )
    return MessageEntry(series_id, topic, text)


def _build_recovery_entry(state: AlertState, keys: list[AlertKey]) -> MessageEntry:
    series_id = keys[0].series_id
    text = (
        f"{series_id}: recovered from {_format_group_name(keys)}\n"
        f"BI shows: {state.bi_states[series_id]}\nWhat to do: nothing."
    )
    return MessageEntry(series_id, _RECOVERED, text)


def _format_group_name(keys: list[AlertKey]) -> str:
    *earlier_keys, last_key = keys
    if earlier_keys and last_key.topic is AlertTopic.PRICE_HELD:
        return f"{last_key.name}, and {len(earlier_keys)} before it"
    return last_key.topic if earlier_keys else last_key.name
