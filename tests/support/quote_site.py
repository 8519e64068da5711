"""Sina's minute line and hourly bars, as of a given time."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

LONDON, BEIJING = ZoneInfo("Europe/London"), ZoneInfo("Asia/Shanghai")
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
# Only the tick at the quote time has the quote's price, so selecting another fails a test.
NEIGHBOUR_FACTOR, INCOMPLETE_FACTOR = 1.002, 1.03
# Served before all others, so that a symbol without quotes does not look unknown.
OLD_BAR = (datetime(2000, 1, 3, 2, 17, tzinfo=BEIJING), 1000.0)


class QuoteSite:
    """`quotes` is {time: price}. The market trades only around those times.

    `bad_ticks` ({time: price}) replaces single ticks and leaves their neighbours unchanged.
    """

    def __init__(self, quotes, now, fault=None, bad_ticks=None):
        self.now, self.fault = now, fault
        self.bad_ticks = bad_ticks or {}
        self.quotes = {
            quote_time.astimezone(BEIJING): price
            for quote_time, price in quotes.items()
            if now - timedelta(weeks=11) < quote_time < now + HOUR
        }

    def build_minute_line(self):
        """Return the latest session that has begun, which on a holiday is an earlier day's."""
        ticks = [tick for tick in self._build_ticks(MINUTE, range(-50, 41)) if tick[0] <= self.now]
        days = [timestamp.astimezone(LONDON).date() for timestamp, _ in ticks]
        rows = []
        for (timestamp, price), day in zip(ticks, days, strict=True):
            if day == days[-1]:
                price_text = self._format_price(price, is_incomplete=self.now < timestamp + MINUTE)
                prices = (
                    ["34", price_text] if self.fault == "changed_columns" else [price_text, "34"]
                )
                rows.append(
                    [f"{timestamp:%H:%M}", *prices, "0", f"{price:.3f}", f"{timestamp:%F %T}"]
                )
        if rows:
            rows[0] = [str(days[-1]), rows[0][-2], "lme", "", *rows[0]]
        return {"minLine_1d": rows}

    def build_hourly_bars(self):
        """Bars are labelled by their end, so the incomplete bar has a future timestamp."""
        close_key = "close" if self.fault == "changed_columns" else "c"
        closes = dict([OLD_BAR, *self._build_ticks(HOUR, range(-1, 2))])
        bars = []
        for timestamp, price in closes.items():
            opening = closes.get(timestamp - HOUR, price)
            if timestamp - HOUR < self.now:
                bars.append(
                    {
                        "d": f"{timestamp:%F %T}",
                        "o": f"{opening:.3f}",
                        "h": f"{max(opening, price) * 1.001:.3f}",
                        "l": f"{min(opening, price) * 0.999:.3f}",
                        close_key: self._format_price(price, is_incomplete=self.now < timestamp),
                    }
                )
        return bars

    def _build_ticks(self, step, offsets):
        neighbours = {
            quote_time + offset * step: price * NEIGHBOUR_FACTOR
            for quote_time, price in self.quotes.items()
            for offset in offsets
        }
        ticks = neighbours | self.quotes
        return sorted(
            (timestamp, self.bad_ticks.get(timestamp, price)) for timestamp, price in ticks.items()
        )

    def _format_price(self, price, is_incomplete):
        return (
            "0.000"
            if self.fault == "zero_rows"
            else f"{price * INCOMPLETE_FACTOR**is_incomplete:.3f}"
        )
