"""Source names and feed URLs. The DAG file imports this module, so it has no slow imports."""

from collections.abc import Mapping

FEED_URLS = {
    "westmetall": "https://www.westmetall.com",
    "sina": "https://stock2.finance.sina.com.cn",
    "sina_quotes": "https://stock2.finance.sina.com.cn",
    "sge": "https://www.sge.com.cn",
    "ecb": "https://data-api.ecb.europa.eu",
}
FILE = "file"
SOURCES = (*FEED_URLS, FILE)


def get_url_variable(source: str) -> str:
    """Return the environment variable that overrides a feed's URL. Sina's two feeds share one."""
    return f"METALCAST_{source.removesuffix('_quotes').upper()}_URL"


def get_feed_urls(environ: Mapping[str, str]) -> dict[str, str]:
    return {
        source: (environ.get(get_url_variable(source)) or url).rstrip("/")
        for source, url in FEED_URLS.items()
    }
