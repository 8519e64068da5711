"""Keywords that classify a column by its header, in the languages that vendors export."""

import re
from unicodedata import combining, normalize

# Phrases such as "3-month" or "LME index" name a price, although they contain a non-price keyword.
_PRICE_QUALIFIER = re.compile(r"\d\W?(?:month|year|week)|\w\W+index|high\W+grade|\bno\W*\d", re.I)


def _normalize_words(header: str) -> str:
    """Return the lower-case words of `header`, without accents, digits or punctuation."""
    letters = normalize("NFKD", header.casefold().replace("%", " percent "))
    return " ".join(
        re.findall(r"[^\W\d_]+", "".join(char for char in letters if not combining(char)))
    )


class HeaderKeywords:
    def __init__(self, words: str, *, unspaced: str) -> None:
        """`unspaced` keywords are in scripts without word separators, and match as substrings."""
        whole_words, substrings = (
            "|".join(_normalize_words(text).split()) for text in (words, unspaced)
        )
        self.pattern = re.compile(rf"\b(?:{whole_words})\b|{substrings}")

    def matches_part(self, header: str) -> bool:
        return bool(self.pattern.search(_normalize_words(_PRICE_QUALIFIER.sub("", header[:200]))))

    def matches_whole(self, header: str) -> bool:
        """Return whether `header` consists only of keywords, apart from a unit in brackets."""
        remainder, match_count = self.pattern.subn(
            "", _normalize_words(re.sub(r"\(.*\)|\[.*\]", "", header[:200]))
        )
        return match_count > 0 and not remainder.strip()


DATE_KEYWORDS = HeaderKeywords(
    "date dates day datum fecha data dato tanggal tarih дата trade trading observation",
    unspaced="交易日期 交易日 日期 日付 날짜 일자",
)
PRICE_KEYWORDS = HeaderKeywords(
    "price prices close closing last settle settlement px preis kurs schluss schlusskurs "
    "zuletzt prix cours clôture dernier precio cierre último preço fechamento prezzo chiusura "
    "prijs slot laatste harga terakhir penutupan fiyat kapanış şimdi cena zamknięcie ostatnio "  # noqa: RUF001
    "цена закрытие",
    unspaced="收盘价 收盘 收盤價 收盤 收市 结算价 价格 終値 価格 종가",
)
NON_PRICE_KEYWORDS = HeaderKeywords(
    "open high low max min vol volume tickvol turnover change chg percent return spread interest "
    "oi stock stocks inventory prev previous pre average avg vwap id no nr index year month week "
    "eröffnung hoch tief volumen umsatz vortag ouverture ouv haut bas var variation apertura "
    "abertura máximo mínimo máxima mínima massimo minimo pembukaan tertinggi terendah otwarcie "
    "najwyższy najniższy wolumen объём откр макс мин",
    unspaced="开盘 開盤 高 低 量 额 涨跌 均价 库存 序号 前收 昨收 前结 "
    "始値 安値 시가 고가 저가 거래량",
)
INSTRUMENT_KEYWORDS = HeaderKeywords(
    "symbol ticker instrument metal metall commodity product series security asset name code id",
    unspaced="代码 名称 品种 商品",
)
