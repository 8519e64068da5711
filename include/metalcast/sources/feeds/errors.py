"""Feed errors, classified by whether they affect one request or the whole site."""

import re

from metalcast.errors import MetalcastError

IMPORT_COMMAND = "`metalcast import FILE --series ID`"
RETRY_REMEDY = f"The next run retries; meanwhile {IMPORT_COMMAND} loads prices from a file."
BLOCKED_REMEDY = (
    "metalcast does not bypass a block: retry later, or load prices from a file with "
    f"{IMPORT_COMMAND}."
)
FORMAT_REMEDY = (
    "Check the series' `symbol` and `column` in metalcast.toml. If the site has changed, upgrade "
    f"metalcast or load prices from a file with {IMPORT_COMMAND}."
)
_CHALLENGE = re.compile(
    r"captcha|challenge|just a moment|checking your browser|are (?:a )?human|not a robot"
    r"|enable javascript|access denied|(?:been|request|is) blocked|firewall|验证|拦截|阻断|防火墙",
    re.IGNORECASE,
)


class FeedError(MetalcastError):
    def __init__(self, cause: str, remedy: str, response_body: bytes | None = None) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.response_body = response_body


class ResponseError(FeedError):
    """One request failed. The site's other requests are still sent."""


class SiteError(FeedError):
    """The site is unreachable, blocking or rate-limiting. No further request is sent."""


class ResponseFormatError(ResponseError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, FORMAT_REMEDY)


class NoPricesError(ResponseFormatError):
    """The response is valid but has no prices, which is normal early in a year or session."""


class EmptyYearError(NoPricesError):
    """The site has no prices for `year`, as in years before a series starts."""

    def __init__(self, cause: str, year: int) -> None:
        super().__init__(cause)
        self.year = year


def describe_opt_out(source: str, series_id: str) -> str:
    """Return a message suffix for SGE, which is permanently unreachable from some networks."""
    remedy = (
        " If the site always blocks this machine, disable the series: set `enabled = false` "
        f"under `[series.{series_id}]` in metalcast.toml."
    )
    return remedy if source == "sge" else ""


def check_not_challenge(text: str, response_body: bytes | None = None) -> None:
    """Call only for a response without prices, because a valid page may mention a captcha."""
    if _CHALLENGE.search(text):
        raise SiteError("blocked by a challenge page", BLOCKED_REMEDY, response_body)


def check_not_web_page(text: str) -> None:
    """Raise `SiteError` on HTML, which in a JSON or CSV feed is a login page or a bot check."""
    if re.search(r"<(?i:html|!doctype)", text) or re.match(r"\s*<[a-z!]", text, re.IGNORECASE):
        raise SiteError("blocked by a web page sent in place of the prices", BLOCKED_REMEDY)
