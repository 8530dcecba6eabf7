"""A model that is ready for work: its settings, its chat format and its backend."""

from dataclasses import dataclass, fields, replace

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import ChatEngine, Engine, Sampling
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError

_SAMPLING = {field.name for field in fields(Sampling)}


@dataclass(frozen=True)
class Model:
    """A model that takes token ids, here or behind vLLM, SGLang or llama.cpp."""

    spec: ModelSpec
    chat: ChatFormat
    engine: Engine

    def for_tokens(self, purpose: str) -> "Model":
        """The model itself. A hosted one refuses."""
        return self


@dataclass(frozen=True)
class HostedModel:
    """A model behind a chat API. It can write traces and answer prompts, but cannot read prefixes."""

    spec: ModelSpec
    engine: ChatEngine
    chat: None = None
    """Its template and its tokens cannot be seen."""

    def for_tokens(self, purpose: str) -> Model:
        raise HlvError(f"A hosted chat API cannot {purpose}. Use a local, vLLM, SGLang or llama.cpp model.")


def open_model(spec: ModelSpec) -> Model | HostedModel:
    """Load the weights, or connect to the server and check what it serves."""
    if spec.server is None:
        from hlv_assets.engine.local import LocalEngine

        chat = settled_format(spec)
        return Model(spec, chat, LocalEngine.load(spec, chat))

    from hlv_assets.engine.server import HostedEngine, ServerEngine

    if not spec.server.url:
        raise HlvError("server.launch works only for a model of a project. Start the server, and give server.url.")
    if spec.server.kind == "openai":
        # Traces record `sampling`, so it has to say what is really sent.
        sent = {**spec.sampling, **spec.server.extra_body}
        sampling = {name: value for name, value in sent.items() if name in _SAMPLING and value is not None}
        return HostedModel(replace(spec, sampling=sampling), HostedEngine.connect(spec, spec.server))
    chat = settled_format(spec)
    return Model(spec, chat, ServerEngine.connect(spec, spec.server, chat))


def reprompted(model: Model | HostedModel, spec: ModelSpec) -> Model | HostedModel:
    """A model that is open, under settings that differ only in its prompts and sampling. No weights are loaded."""
    if model.spec.server:
        return open_model(replace(spec, server=model.spec.server))

    from hlv_assets.engine.local import LocalEngine

    assert isinstance(model.engine, LocalEngine)
    chat = settled_format(spec)
    return Model(spec, chat, model.engine.for_format(chat))


def settled_format(spec: ModelSpec) -> ChatFormat:
    """A model's chat format, which is refused while its markers are in doubt."""
    chat = ChatFormat.load(spec)
    chat.check_markers()
    return chat
