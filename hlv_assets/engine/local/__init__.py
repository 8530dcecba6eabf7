"""The backend that runs a model in this process. Importing it imports torch and transformers."""

from hlv_assets.engine.local.engine import LocalEngine
from hlv_assets.engine.local.limits import Limits

__all__ = ["Limits", "LocalEngine"]
