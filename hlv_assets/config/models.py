"""One entry of `models`: a checkpoint and how to run it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.launch import LaunchConfig
from hlv_assets.config.secrets import masked
from hlv_assets.config.section import Distinct, Section
from hlv_assets.engine.spec import Dtype, Markers, ModelSpec, ServerKind, ServerSpec, Template

ENV_NAME = r"^[A-Z_][A-Z0-9_]*$"
_OWN_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}


def check_alias(name: str) -> str:
    """Validate a model's or a source's name. It becomes a partition key, where `|` silently drops cells."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name) or "..." in name:
        raise ValueError(
            f"{name!r} cannot be a name: start with a letter or digit, and use up to 64 of those, '.', '_' and '-'"
        )
    return name


Alias = Annotated[str, AfterValidator(check_alias)]


class SamplingConfig(Section):
    """Overrides of the checkpoint's own generation config."""

    temperature: float | None = Field(None, ge=0, description="0 is greedy.")
    top_k: int | None = Field(None, ge=0, description="Draw from this many likeliest tokens. 0 keeps all.")
    top_p: float | None = Field(None, gt=0, le=1, description="Draw from the likeliest tokens that hold this share.")
    min_p: float | None = Field(None, ge=0, le=1, description="Drop tokens under this share of the top probability.")
    repetition_penalty: float | None = Field(None, gt=0, description="Above 1, tokens already seen get less likely.")


class MarkersConfig(Section):
    """The text around a model's reasoning."""

    open: str = Field(min_length=1, description="Opens the reasoning, such as `[THINK]`.")
    close: str = Field(min_length=1, description="Closes it, such as `[/THINK]`.")


class ServerConfig(Section):
    """A server that runs the model."""

    kind: ServerKind = Field(description="`openai` stands for any hosted OpenAI-compatible chat API.")
    url: str | None = Field(
        None, pattern=r"^https?://[^\s@]+$", description="The address of a running server, with no password in it."
    )
    api_key_env: str | None = Field(None, pattern=ENV_NAME, description="The environment variable that holds the key.")
    model: str | None = Field(None, description="The model's name on the server, if that is not the checkpoint.")
    label: str | None = Field(
        None, min_length=1, description="Tells apart what two servers offer under one name, such as `Q4` and `F16`."
    )
    concurrency: int | None = Field(
        None, ge=1, le=10_000, description="Requests under way at once. By default 64 for vLLM and SGLang, else 8."
    )
    timeout: float = Field(ServerSpec.timeout, gt=0, description="Seconds that one request may take.")
    retries: int = Field(ServerSpec.retries, ge=0, description="Further tries of a failed request.")
    launch: LaunchConfig | None = Field(
        None, description="Start the server on leased devices, in place of a `url`. It may be empty."
    )
    read_locally: bool = Field(False, description="Only write through the server, and read prefixes with our engine.")
    extra_body: dict[str, JsonValue] = Field(
        {}, description="Fields for every request to a hosted API. They override ours, and null leaves one out."
    )

    @model_validator(mode="before")
    @classmethod
    def _a_bare_launch_counts(cls, data: Any) -> Any:
        is_bare = isinstance(data, dict) and data.get("launch", {}) is None and not data.get("url")
        return data | {"launch": {}} if is_bare else data

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        hosted, launch = self.kind == "openai", self.launch
        if hosted and (launch or self.read_locally):
            raise ValueError(f"`{'launch' if launch else 'read_locally'}` is not for a hosted API. Change `kind`")
        if bool(self.url) == bool(launch):
            raise ValueError("needs either `url`, for a running server, or `launch`, to start one")
        if launch and self.api_key_env:
            raise ValueError("a launched server needs no key of yours. Remove `api_key_env`")
        if launch and bool(launch.weights) != (self.kind == "llama.cpp"):
            raise ValueError("llama.cpp, and no other kind, needs a GGUF file in `launch.weights`")
        if self.extra_body and not hosted:
            raise ValueError("`extra_body` is only for a hosted API. Use the model's `sampling`")
        for name in sorted(self.extra_body.keys() & _OWN_FIELDS):
            raise ValueError(f"`extra_body` cannot set '{name}', which the study decides")
        return self

    def spec(self) -> ServerSpec:
        batches_widely = self.kind in ("vllm", "sglang")
        values: dict[str, Any] = self.model_dump(exclude={"label", "launch", "read_locally"}) | {
            "url": self.url or "",
            "concurrency": self.concurrency or (64 if batches_widely else ServerSpec.concurrency),
        }
        return ServerSpec(**values)

    def results_rest_on(self) -> dict[str, Any]:
        """The settings that go into a fingerprint, where they are set."""
        settings = {"server.label": self.label, "server.extra_body": masked(self.extra_body)}
        launch = self.launch.results_rest_on() if self.launch else {}
        return {name: value for name, value in (settings | launch).items() if value}


class ModelConfig(Section):
    """A model."""

    checkpoint: str = Field(min_length=1, description="A name on the Hugging Face hub, or a folder.")
    revision: str | None = Field(None, description="A branch, tag or commit. The commit is locked at first use.")
    dtype: Dtype = Field("auto", description="`auto` takes what the device does fast, and is locked at first use.")
    device_map: Annotated[str | dict[str, int | str], Affects()] = Field(
        "auto", description="An accelerate device map, within the lease."
    )
    gpus: Annotated[int, Affects()] = Field(
        1, ge=0, description="GPUs that one copy of the model leases. With 0 it runs on the CPU."
    )
    replicas: Annotated[int, Affects()] = Field(
        1, ge=1, description="Copies that share the items, as far as there are GPUs for them."
    )
    batch_tokens: Annotated[int | None, Affects()] = Field(
        None, ge=1, description="Token budget of a batch. By default it suits the device."
    )
    batch_size: Annotated[int | None, Affects()] = Field(
        None, ge=1, description="Sequences generated at once, at most."
    )
    context_length: int | None = Field(None, ge=1, description="Longest sequence. By default the checkpoint's own.")
    cache_dir: Annotated[str | None, Affects()] = Field(None, description="Where hub downloads are kept.")
    trust_remote_code: Annotated[bool, Affects()] = Field(
        False, description="Run Python code that comes with the checkpoint."
    )
    sampling: SamplingConfig = Field(SamplingConfig.model_validate({}), description="How traces are sampled.")
    system_prompt: str | None = Field(None, description="A system message before every prompt.")
    template_args: dict[str, JsonValue] = Field({}, description="Chat template variables, such as `reasoning_effort`.")
    template: Template | None = Field(None, description="Overrides the detected markers.")
    markers: MarkersConfig | None = Field(None, description="Markers of your own. They override `template` too.")
    option_token_ids: Distinct[Annotated[int, Field(ge=0)]] | None = Field(
        None, min_length=2, description="The tokens to read for A, B, C and so on. By default they follow from the cue."
    )
    server: ServerConfig | None = Field(None, description="Use a server instead of loading the weights.")

    @model_validator(mode="before")
    @classmethod
    def _a_name_is_a_checkpoint(cls, data: Any) -> Any:
        return {"checkpoint": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _server_sets_its_own_dtype(self) -> Self:
        if self.server and not self.server.read_locally and self.dtype != "auto":
            raise ValueError(
                "a server chooses its own precision. Remove `dtype` or `server`, or set `server.read_locally`"
            )
        return self

    @property
    def backend(self) -> ServerKind | Literal["local"]:
        return self.server.kind if self.server else "local"

    @property
    def hosted(self) -> bool:
        """Whether it takes messages only, so that no prefix can be put into its reply."""
        return self.backend == "openai"

    @property
    def uses_devices(self) -> bool:
        """Whether it runs on devices that we lease: in our own process, or in a server that we launch."""
        return self.server is None or self.server.launch is not None

    @property
    def reader(self) -> Self:
        """The settings with which it reads prefixes."""
        return self.model_copy(update={"server": None}) if self.server and self.server.read_locally else self

    def spec(self, **resolved: Any) -> ModelSpec:
        """The engine's view of these settings, with some replaced by their resolved values."""
        values: dict[str, Any] = self.model_dump(exclude={"gpus", "replicas"}) | {
            "sampling": self.sampling.model_dump(exclude_none=True),
            "markers": self.markers and Markers(**self.markers.model_dump()),
            "server": self.server and self.server.spec(),
            "option_token_ids": self.option_token_ids and tuple(self.option_token_ids),
        }
        return ModelSpec(**values | resolved)
