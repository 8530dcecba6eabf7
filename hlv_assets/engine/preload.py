"""Importing this imports what loading any model would, so that a process forked afterwards can start at once."""

from hlv_assets.engine.devices import share_the_cpu

share_the_cpu()

import transformers.models.llama.modeling_llama  # noqa: E402, F401  (Most of it is common to all architectures.)
from transformers import AutoTokenizer  # noqa: E402, F401

import hlv_assets.engine.local  # noqa: E402
import hlv_assets.engine.server  # noqa: E402, F401
