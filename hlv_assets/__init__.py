"""Measure what a language model's chain of thought does to its uncertainty.

The names in `__all__` are the Python interface. Every module of the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hlv_assets.errors import HlvError

if TYPE_CHECKING:
    from hlv_assets.api import Results, load_model, open_results, read_prefixes
    from hlv_assets.calibration.cabstop import Decision, cabstop

__version__ = "0.1.0"
__all__ = ["Decision", "HlvError", "Results", "cabstop", "load_model", "open_results", "read_prefixes"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line and the engine do not pay for pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'hlv_assets' has no attribute '{name}'")
    return getattr(import_module(".calibration.cabstop" if name in ("Decision", "cabstop") else ".api", __name__), name)
