"""The base class of user-facing errors."""


class MetalcastError(Exception):
    """Shown without a traceback, so its message names the cause and the remedy."""
