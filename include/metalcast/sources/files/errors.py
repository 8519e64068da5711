"""Errors in a user-supplied price file or pandas Series."""

from datetime import date

from metalcast.errors import MetalcastError


class ReadError(MetalcastError):
    """`options` are the `metalcast import` options that the message offers as a remedy."""

    def __init__(self, message: str, *options: str) -> None:
        super().__init__(message)
        self.options = options


class DateError(ReadError):
    """The message ends with `file_remedy`. The Python API shows `api_remedy` instead."""

    def __init__(
        self, cause: str, file_remedy: str, api_remedy: str, *options: str, day: date | None = None
    ) -> None:
        super().__init__(f"{cause}. {file_remedy}", *options)
        self.cause, self.api_remedy, self.day = cause, api_remedy, day


class NotDailyError(DateError):
    def __init__(
        self, cause: str, file_remedy: str = "Export daily prices instead.", *options: str
    ) -> None:
        super().__init__(f"the prices are {cause}", file_remedy, "Give daily prices.", *options)
