"""Models behind HTTP: vLLM, SGLang and llama.cpp take token ids, hosted chat APIs take messages."""

from hlv_assets.engine.server.engine import ServerEngine
from hlv_assets.engine.server.hosted import HostedEngine

__all__ = ["HostedEngine", "ServerEngine"]
