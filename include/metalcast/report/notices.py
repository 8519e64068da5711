"""The page's notices: the faults of all series and of spend, grouped by kind, most severe first."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from metalcast.domain.catalog import Catalog
from metalcast.domain.faults import (
    FAULT_CATALOG,
    SIGNAL_FAULTS,
    SOURCE_FAULTS,
    FaultKind,
    FaultSpec,
    SeriesState,
)
from metalcast.domain.review_commands import build_review_commands
from metalcast.report import formats
from metalcast.report.overview import Overview, SeriesSummary
from metalcast.report.quarantine import HeldPrices, Quarantine
from metalcast.report.spend import SpendSection


@dataclass(frozen=True)
class NoticeItem:
    """One list item of a notice."""

    subject: str
    text: str
    series_ids: Collection[str] = ()
    commands: list[str] = field(default_factory=list)
    has_more_held_prices: bool = False
    # Further messages with the same cause, collapsed on the page.
    related_texts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Notices:
    items_by_spec: dict[FaultSpec, list[NoticeItem]]

    def list_specs(self, series_id: str) -> list[FaultSpec]:
        """Return the catalogue entries of the notices that concern `series_id`."""
        return [
            spec
            for spec, items in self.items_by_spec.items()
            if any(series_id in item.series_ids for item in items)
        ]

    @property
    def needs_attention(self) -> bool:
        return any(spec.severity != "note" for spec in self.items_by_spec)


class _Finding(NamedTuple):
    kind: FaultKind
    text: str
    # The failed source or model, if any. Findings with the same kind and cause share one item.
    cause_id: str | None = None


def build_notices(
    catalog: Catalog,
    overview: Overview,
    quarantine: Quarantine,
    spend: SpendSection | None,
    spend_failure: str | None,
) -> Notices:
    findings = {
        series_id: [
            *_convert_faults(catalog, summary),
            *_derive_findings(summary, quarantine.current.get(series_id)),
        ]
        for series_id, summary in overview.items()
    }
    for rate_id, fault in (spend.rate_failures if spend else {}).items():
        findings[rate_id] = [_Finding(fault.kind, fault.message, catalog[rate_id].source)]
    # Findings without a `cause_id` share an item if their texts differ only in the series id.
    groups: dict[tuple[FaultKind, str], list[tuple[str, str]]] = defaultdict(list)
    for series_id, series_findings in findings.items():
        for kind, text, cause_id in series_findings:
            groups[kind, cause_id or text.replace(series_id, "")].append((series_id, text))
    items: dict[FaultKind, list[NoticeItem]] = {kind: [] for kind in FAULT_CATALOG}
    for (kind, _), group in groups.items():
        series_ids = list(dict.fromkeys(series_id for series_id, _ in group))
        text, *related_texts = dict.fromkeys(text for _, text in group)
        subject = _format_subject(series_ids, catalog, overview)
        items[kind].append(NoticeItem(subject, text, series_ids, related_texts=related_texts))
    # The quarantine replaces the stored faults, because it also covers rates and older fixings.
    items[FaultKind.HELD] = [_build_held_item(p, overview) for p in quarantine.current.values()]
    if spend_failure:
        items[FaultKind.SPEND] = [NoticeItem("Spend", spend_failure)]
    elif spend and spend.fault_details:
        items[FaultKind.SPEND_INPUT] = [NoticeItem("The total", " ".join(spend.fault_details))]
    return Notices({kind.spec: kind_items for kind, kind_items in items.items() if kind_items})


def _format_subject(series_ids: list[str], catalog: Catalog, overview: Overview) -> str:
    if len(series_ids) == 1:
        return catalog[series_ids[0]].name
    return "Every series" if set(series_ids) == set(overview) else ", ".join(series_ids)


def _convert_faults(catalog: Catalog, summary: SeriesSummary) -> Iterator[_Finding]:
    """Yield a finding per stored fault, except for the consequences of a failed source."""
    source = summary.series.source
    is_source_down = any(fault.kind in SOURCE_FAULTS for fault in summary.faults)
    for kind, subject, message in summary.faults:
        # Without any price, the failed forecast is only a consequence of the failed source.
        if kind == FaultKind.FORECAST and is_source_down and not summary.status["last_price_date"]:
            continue
        if kind in SOURCE_FAULTS:
            yield _Finding(kind, message, source)
        elif kind in SIGNAL_FAULTS and subject in catalog.series:
            # The notice of the series' own source covers the signals from that source.
            if not (is_source_down and catalog[subject].source == source):
                yield _Finding(kind, message, catalog[subject].source)
        elif kind in (FaultKind.MODEL, FaultKind.TRIAL):
            yield _Finding(kind, message, subject)
        else:
            yield _Finding(kind, "" if kind == FaultKind.OUTDATED else message)


def _derive_findings(summary: SeriesSummary, held: HeldPrices | None) -> Iterator[_Finding]:
    """Yield the findings that follow from the series' status and are not stored as faults."""
    status = summary.status
    price_date, origin_date = status["last_price_date"], status["last_origin_date"]
    if status["state"] == SeriesState.FAILED:
        return
    if status["state"] == SeriesState.STALE and price_date:
        lag = f"{formats.format_count(status['sessions_behind'], 'session')} behind"
        if origin_date and price_date > origin_date:
            text = f"{lag}. Forecast from {origin_date}, with prices to {price_date}."
            yield _Finding(FaultKind.STALE_FORECAST, text)
        elif not (held and _is_behind_only_by_held_prices(summary, held)):
            text = f"{lag}. The newest accepted price is from {price_date}."
            yield _Finding(FaultKind.STALE_PRICES, text)
    if not origin_date:
        text = f"Prices to {price_date} are stored." if price_date else "No prices yet."
        yield _Finding(FaultKind.NO_FORECAST, text)


def _is_behind_only_by_held_prices(summary: SeriesSummary, held: HeldPrices) -> bool:
    status = summary.status
    held_dates = {row["price_date"] for row in held.rows}
    newer_count = sum(held_date > status["last_price_date"] for held_date in held_dates)
    return bool(status["sessions_behind"] - newer_count <= summary.series.allowed_lag)


def _build_held_item(held: HeldPrices, overview: Overview) -> NoticeItem:
    """Describe a series' latest held price and its effect, with the commands that review it."""
    latest_row, *earlier_rows = held.rows
    series_id, price_date, price = held.series.id, latest_row["price_date"], latest_row["price"]
    text = f"{price:,.10g} on {price_date} is {latest_row['reason']}."
    if not held.affected_ids:
        text += " Spend is computed without it."
    elif series_id not in overview:
        text += f" It does not move the forecast of {', '.join(sorted(held.affected_ids))}"
        is_late_price = any(
            series_id in overview[name].series.late_ids for name in held.affected_ids
        )
        text += ", but can widen its range and the spend at risk." if is_late_price else "."
    elif (last_date := overview[series_id].status["last_price_date"]) and last_date < price_date:
        text += f" The forecast's origin stays at {last_date}."
    else:
        text += " Its month's average does not count it as a fixing."
    if earlier_rows:
        text += f" Also held: {len(earlier_rows):,} more since {earlier_rows[-1]['price_date']}."
    commands = build_review_commands(held.series, price_date, price)
    return NoticeItem(held.series.name, text, held.affected_ids, commands, bool(earlier_rows))
