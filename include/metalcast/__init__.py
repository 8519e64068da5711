"""Nightly, leak-free forecasts of metal prices. docs/python.md has examples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from metalcast.api.functions import backtest, decompose, forecast, read, scores
    from metalcast.errors import MetalcastError
    from metalcast.models.history import History
    from metalcast.models.protocol import Estimate, Fit, HeldOut, Model, ModelOptions

__all__ = [
    "Estimate",
    "Fit",
    "HeldOut",
    "History",
    "MetalcastError",
    "Model",
    "ModelOptions",
    "backtest",
    "decompose",
    "forecast",
    "read",
    "scores",
]


def __getattr__(name: str) -> Any:
    """Import a public name at its first use, so that `import metalcast` loads no library."""
    if name not in __all__:
        raise AttributeError(f"module 'metalcast' has no attribute {name!r}")
    module = "api.functions" if name.islower() else "models.protocol"
    return getattr(
        import_module(f"metalcast.{'errors' if name == 'MetalcastError' else module}"), name
    )


def __dir__() -> list[str]:
    return __all__
