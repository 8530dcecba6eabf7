"""Measure what a language model's chain of thought does to its uncertainty.

The names in `__all__` are the Python interface. The package's modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hlv_assets.errors import HlvError

if TYPE_CHECKING:
    from hlv_assets.api import load_model, read_prefixes, run
    from hlv_assets.assets.resources import ResultsResource
    from hlv_assets.results import Results, open_results
    from hlv_assets.scoring import score
    from hlv_assets.studies.calibration.stopping.decision import Check
    from hlv_assets.studies.calibration.stopping.live import Decision, cabstop, stop_reasoning
    from hlv_assets.studies.calibration.stopping.rules import stopping_rule
    from hlv_assets.studies.cross_cot.controls.control import control, rewrite
    from hlv_assets.studies.cross_cot.item import Item
    from hlv_assets.studies.cross_cot.metrics import metric

__version__ = "0.1.0"
__all__ = [
    "Check",
    "Decision",
    "HlvError",
    "Item",
    "Results",
    "ResultsResource",
    "cabstop",
    "control",
    "load_model",
    "metric",
    "open_results",
    "read_prefixes",
    "rewrite",
    "run",
    "score",
    "stop_reasoning",
    "stopping_rule",
]

_MODULES = {
    "api": ("load_model", "read_prefixes", "run"),
    "assets.resources": ("ResultsResource",),
    "results": ("Results", "open_results"),
    "scoring": ("score",),
    "studies.calibration.stopping.live": ("Decision", "cabstop", "stop_reasoning"),
    "studies.calibration.stopping.decision": ("Check",),
    "studies.calibration.stopping.rules": ("stopping_rule",),
    "studies.cross_cot.controls.control": ("control", "rewrite"),
    "studies.cross_cot.item": ("Item",),
    "studies.cross_cot.metrics": ("metric",),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line and the engine do not pay for pandas or Dagster."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module 'hlv_assets' has no attribute '{name}'")
