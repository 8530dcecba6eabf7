"""A model that is ready for work: its settings, its chat format and its backend."""

from dataclasses import dataclass

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import ChatEngine, Engine
from hlv_assets.engine.spec import ModelSpec


@dataclass(frozen=True)
class Model:
    """A model that takes token ids, here or behind vLLM or llama.cpp."""

    spec: ModelSpec
    chat: ChatFormat
    engine: Engine


@dataclass(frozen=True)
class HostedModel:
    """A model behind a chat API. It can write traces and answer prompts, but cannot read prefixes."""

    spec: ModelSpec
    engine: ChatEngine


def open_model(spec: ModelSpec) -> Model | HostedModel:
    """Load the weights, or connect to the server and check what it serves."""
    if spec.server is None:
        from hlv_assets.engine.local import LocalEngine

        chat = ChatFormat.load(spec)
        return Model(spec, chat, LocalEngine.load(spec, chat))

    from hlv_assets.engine.server import HostedEngine, ServerEngine

    if spec.server.kind == "openai":
        return HostedModel(spec, HostedEngine.connect(spec, spec.server))
    chat = ChatFormat.load(spec)
    return Model(spec, chat, ServerEngine.connect(spec, spec.server, chat))
