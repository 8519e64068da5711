"""A loopback mock of all the price sites, with their real response formats."""

import json
import re
import threading
import tomllib
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from urllib.parse import parse_qsl, urlsplit

from babel.dates import get_month_names

from metalcast.domain.sources import FEED_URLS, get_url_variable
from tests.support.quote_site import LONDON, QuoteSite

CATALOG = tomllib.loads(files("metalcast").joinpath("domain/catalog.toml").read_text("utf-8"))[
    "series"
]
CLOSE_IDS = {entry["symbol"]: key for key, entry in CATALOG.items() if entry["source"] == "sina"}
# Per close, the official price that is fixed during its daily bar.
OFFICIAL_IDS = {
    entry["close"]: entry.get("against", key) for key, entry in CATALOG.items() if "close" in entry
}
BAR_MARGIN = 0.002
SINA = "/futures/api/jsonp.php/var%20t=/GlobalFuturesService"
ECB = "/service/data/EXR/"
ROUTES = {
    ("GET", "/en/markdaten.php"): ("westmetall", "field"),
    ("GET", f"{SINA}.getGlobalFuturesDailyKLine"): ("sina", "symbol"),
    ("GET", f"{SINA}.getGlobalFuturesMinLine"): ("sina_quotes", "symbol"),
    ("GET", "/ft/api/jsonp.php/var%20t=/GlobalService.getMink"): ("sina_quotes", "symbol"),
    ("GET", ECB): ("ecb", "currency"),
    ("POST", "/graph/Dailyhq"): ("sge", "instid"),
}
SOURCES = tuple(FEED_URLS)
COMMON_FAULTS = (
    "timeout", "429", "500", "403", "456", "challenge", "truncated", "changed_columns",
    "zero_rows",
)  # fmt: skip
# Sina's and SGE's responses do not name their instrument.
WESTMETALL_FAULTS = ("wrong_metal", "wrong_year", "empty_year")
SOURCE_FAULTS = {"westmetall": WESTMETALL_FAULTS, "ecb": ("wrong_currency",)}
MONTHS = get_month_names(locale="en")
CHALLENGE = (
    b"<!DOCTYPE html><html><head><title>Just a moment...</title></head>"
    b"<body>Checking your browser.<script>solve([1, 2])</script></body></html>"
)


@dataclass(frozen=True)
class LoggedRequest:
    source: str
    symbol: str
    year: int | None
    headers: Message = field(compare=False, repr=False)
    query: dict[str, str] = field(compare=False, default_factory=dict)


@dataclass(frozen=True)
class Response:
    """A literal response, for use as a fault. A list as `body` is sent in delayed chunks."""

    body: bytes | list[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class _FaultRule:
    fault: str | Response
    symbol: str | None
    year: int | None
    times: float


class PriceSites:
    """Serves `prices` ({series id: {date: price}}) and logs each request in `requests`.

    Quotes have ids such as `lme_zinc_0500` or `gold_spot_0900`, in London time, and appear as the
    clock passes them. Rates have ids such as `ecb_usd`. With a `tls` context it serves HTTPS.

    A daily bar spans the previous close, that day's official price and the close, unless `bars`
    ({close id: {date: (low, high)}}) has it. The minutes around a quote are near its price;
    `bad_ticks` ({quote id: {date: price}}) replaces only the tick at the quote's own time.
    """

    def __init__(self, tls=None):
        self.now = lambda: datetime.now(UTC)
        self.quote_delay = timedelta(0)
        self._tls = tls
        self.prices = defaultdict(dict)
        self.bars = defaultdict(dict)
        self.bad_ticks = defaultdict(dict)
        self.requests = []
        self._rules = {}
        self._closing = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.sites = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.environment = {get_url_variable(source): self.url for source in FEED_URLS}
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, source, fault, *, symbol=None, year=None, times=float("inf")):
        """Serve a named fault or a `Response`, optionally per `symbol`, `year` or `times`."""
        if not isinstance(fault, Response):
            fault = str(fault)
            if fault not in COMMON_FAULTS + SOURCE_FAULTS.get(source, ()):
                raise ValueError(f"{source} has no fault {fault!r}")
        self._rules[source] = _FaultRule(fault, symbol, year, times)

    def clear_faults(self, source):
        self._rules.pop(source, None)

    def _respond(self, request):
        self.requests.append(request)
        fault = self._pop_fault(request)
        match fault:
            case Response():
                return fault
            case "timeout":
                self._closing.wait()
                return Response(status=504)
            case "429":
                return Response(b"Slow down", 429, {"Retry-After": "0"})
            case "500" | "403" | "456":
                return Response(b"Sorry", int(fault))
            case "challenge":
                return Response(CHALLENGE)
        body = getattr(self, f"_render_{request.source}")(request, fault).encode()
        if not body:
            return Response(b"No results found.", 404)
        # The length header matches the truncated body, so only parsing can detect it.
        return Response(body[: len(body) * 2 // 3] if fault == "truncated" else body)

    def _pop_fault(self, request):
        rule = self._rules.get(request.source)
        if not rule or rule.times < 1:
            return None
        if rule.symbol not in (None, request.symbol) or rule.year not in (None, request.year):
            return None
        rule.times -= 1
        return rule.fault

    def _get_columns(self, source, symbol):
        return {
            entry.get("column"): self.prices.get(series_id, {})
            for series_id, entry in CATALOG.items()
            if (entry["source"], entry["symbol"]) == (source, symbol)
        }

    def _get_closes(self, request):
        return sorted(self._get_columns(request.source, request.symbol).get(None, {}).items())

    def _render_westmetall(self, request, fault):
        symbol, year = request.symbol, request.year
        if fault == "wrong_metal":
            symbol = "LME_Cu_cash" if symbol != "LME_Cu_cash" else "LME_Zn_cash"
        columns = self._get_columns("westmetall", symbol)
        days = {day for prices in columns.values() for day in prices if day.year == year}
        names = ["date", *columns]
        has_stock = len(columns) == 2
        if has_stock:
            names.append(names[-1].replace("3-month", "stock"))
        if fault == "changed_columns":
            names[1:] = ["bid", "offer", "volume"][: len(names) - 1]
        header = "<tr class='shaded'>" + "".join(f"<th>{name}</th>" for name in names) + "</tr>"
        lines, month = [], None
        for day in sorted(() if fault == "empty_year" else days, reverse=True):
            if month not in (None, day.month):
                lines.append(header)
            month = day.month
            cells = [f"{day.day:02}. {MONTHS[month]} {year - (fault == 'wrong_year')}"]
            for prices in columns.values():
                price = 0 if fault == "zero_rows" else prices.get(day)
                cells.append("-" if price is None else f"{price:,.2f}")
            cells += ["12,345"] * has_stock
            lines.append("<tr>" + "".join(f"<td >{cell}</td>" for cell in cells) + "</tr>")
        body = "\n".join(lines)
        return (
            "<!DOCTYPE html>\n<html lang='en'><head><title>market data</title></head><body>\n"
            f"<table ><thead>{header}</thead><tbody>\n{body}\n</tbody></table>\n</body></html>\n"
        )

    def _render_sina(self, request, fault):
        series_id = CLOSE_IDS.get(request.symbol)
        officials = self.prices.get(OFFICIAL_IDS.get(series_id), {})
        bars, previous_close = [], None
        for day, close in [] if fault == "zero_rows" else self._get_closes(request):
            opening, previous_close = previous_close or close, close
            traded = (opening, officials.get(day, close), close)
            low, high = self.bars[series_id].get(day) or build_bar(*traded)
            bars.append(
                {
                    "date": day.isoformat(),
                    "open": f"{min(max(opening, low), high):.3f}",
                    "high": f"{high:.3f}",
                    "low": f"{low:.3f}",
                    "last" if fault == "changed_columns" else "close": f"{close:.3f}",
                    "volume": "100",
                    "position": "0",
                    "s": "0.000",
                }
            )
        return _to_jsonp(bars)

    def _render_sina_quotes(self, request, fault):
        quotes, bad_ticks = {}, {}
        for series_id, prices in list(self.prices.items()):
            name = re.fullmatch(r"(\w+)_(\d\d)(\d\d)", series_id)
            if name and CATALOG.get(f"{name[1]}_close", {}).get("symbol") == request.symbol:
                for day, price in prices.items():
                    quote_time = datetime.combine(day, time(int(name[2]), int(name[3])), LONDON)
                    quotes[quote_time] = price
                    if day in self.bad_ticks[series_id]:
                        bad_ticks[quote_time] = self.bad_ticks[series_id][day]
        site = QuoteSite(quotes, self.now() - self.quote_delay, fault, bad_ticks)
        return _to_jsonp(
            site.build_hourly_bars() if "type" in request.query else site.build_minute_line()
        )

    def _render_ecb(self, request, fault):
        start = date.fromisoformat(request.query["startPeriod"])
        rates = self.prices.get(f"ecb_{request.symbol.lower()}", {})
        currency = "XXX" if fault == "wrong_currency" else request.symbol
        lines = [
            f"EXR.D.{currency}.EUR.SP00.A,D,{currency},EUR,SP00,A,{day},"
            f'{0 if fault == "zero_rows" else rate},A,"Reference rate, 2:15 pm (C.E.T.)",0'
            for day, rate in sorted(rates.items())
            if day >= start
        ]
        header = (
            "KEY,FREQ,CURRENCY,CURRENCY_DENOM,EXR_TYPE,EXR_SUFFIX,TIME_PERIOD,"
            f"{'VALUE' if fault == 'changed_columns' else 'OBS_VALUE'},OBS_STATUS,TITLE,UNIT_MULT"
        )
        return "\r\n".join([header, *lines, ""]) if lines else ""

    def _render_sge(self, request, fault):
        bars = []
        for day, price in self._get_closes(request):
            close = 0 if fault == "zero_rows" else price
            first, low, high = (round(close * ratio, 2) for ratio in (0.995, 0.99, 1.01))
            rest = [high, low, close] if fault == "changed_columns" else [close, low, high]
            bars.append([day.isoformat(), first, *rest])
        return json.dumps({"time": bars})


def build_bar(*traded_prices):
    """Return the low and high of a session that traded at `traded_prices`."""
    return min(traded_prices) * (1 - BAR_MARGIN), max(traded_prices) * (1 + BAR_MARGIN)


def _to_jsonp(value):
    return f"/*<script>location.href='//sina.com';</script>*/\nvar t=({json.dumps(value)});"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        path, values = url.path, dict(parse_qsl(form or url.query))
        if rate := re.fullmatch(rf"{ECB}D\.(\w+)\.EUR\.SP00\.A", path):
            path, values["currency"] = ECB, rate[1]
        if (self.command, path) not in ROUTES:
            self.send_error(404)
            return
        source, symbol_key = ROUTES[self.command, path]
        year = int(values["year"]) if "year" in values else None
        request = LoggedRequest(source, values[symbol_key], year, self.headers, values)
        response = self.server.sites._respond(request)
        try:
            self._send(response)
        except ConnectionError:
            self.close_connection = True

    def do_POST(self):
        self.do_GET()

    def _send(self, response):
        first, *rest = response.body if isinstance(response.body, list) else [response.body]
        length = len(first) + sum(map(len, rest))
        self.send_response(response.status)
        headers = {"Content-Type": "text/html", "Content-Length": str(length), **response.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(first)
        for chunk in rest:
            self.server.sites._closing.wait(0.02)
            self.wfile.write(chunk)

    def log_message(self, *arguments):
        """Silent: `PriceSites.requests` is the log."""
