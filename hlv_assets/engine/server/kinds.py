"""The servers that take token ids, by `server.kind`."""

from hlv_assets.engine.server.dialect import Dialect
from hlv_assets.engine.server.llama_cpp import LlamaCpp
from hlv_assets.engine.server.sglang import Sglang
from hlv_assets.engine.server.vllm import Vllm
from hlv_assets.engine.spec import ServerKind

DIALECTS: dict[ServerKind, type[Dialect]] = {"vllm": Vllm, "sglang": Sglang, "llama.cpp": LlamaCpp}
