"""`server.launch`: how to start a server, and which of its flags decide results."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from hlv_assets.config.secrets import flag_of, masked_command
from hlv_assets.config.section import Section

_RESERVED = {
    "--host --port --uds --connect": "a launched server listens where only you can reach it",
    "--api-key --api-key-file": "a launched server gets a random key",
    "--model --model-path -m": "set `checkpoint`, or `weights` for llama.cpp",
    "--served-model-name --alias -a": "set `server.model`",
    "--revision": "set the model's `revision`",
    "--max-model-len --context-length --ctx-size -c": "set the model's `context_length`",
    "--parallel -np": "set `server.concurrency`",
}

_HARMLESS = re.compile(
    r"--(gpu-memory-utilization|max-num-(seqs|batched-tokens)|(tensor|pipeline)-parallel-size|enforce-eager)|-[tp]p"
    r"|--kv-cache-memory-bytes"
    r"|--(mem-fraction-static|max-running-requests|chunked-prefill-size|[tp]p-size|disable-(decode-|prefill-)?cuda-graph)"
    r"|--(threads(-batch)?|u?batch-size|(n-)?gpu-layers|tensor-split|cache-ram|no-mmap|mlock)|-(tb?|u?b|ngl|ts)"
)
"""Flags that only share out memory and work. Every other one is in the fingerprint."""

_ARITHMETIC = re.compile(
    r"--(dtype|quantization|kv-cache-dtype|seed|hf-overrides|enable-fp32-lm-head|(no-)?enable-prefix-caching)"
    r"|--(cache-type-[kv]|flash-attn)|-(q|ct[kv]|fa)"
)
"""Flags that decide results, and are known to load no code and to write no file."""

_HUB_TOKEN = ("--hf-token", "-hft")


def without_hub_token(args: Sequence[str]) -> tuple[list[str], str | None]:
    """Some flags without the hub's token, and that token. Every user of a machine can read a command line."""
    kept, token, is_token = [], None, False
    for word in args:
        if flag := flag_of(word):
            is_token = flag in _HUB_TOKEN
        if is_token:
            token = word.partition("=")[2] if flag else word
        else:
            kept.append(word)
    return kept, token or None


def shareable_args(args: Sequence[str]) -> list[str]:
    return masked_command(without_hub_token(args)[0])


def deciding_args(args: Sequence[str]) -> list[str]:
    """The flags that decide results, with their values, and without any key."""
    deciding, harmless = [], False
    for word in shareable_args(args):
        if flag := flag_of(word):
            harmless = bool(_HARMLESS.fullmatch(flag))
        if not harmless:
            deciding.append(word)
    return deciding


def as_words(text: str | list[str]) -> list[str]:
    words = shlex.split(text) if isinstance(text, str) else text
    if any("\0" in word for word in words):
        raise ValueError("holds a null character")
    return words


Words = Annotated[str | list[str], AfterValidator(as_words)]


class LaunchConfig(Section):
    """How to start a server on the model's leased devices, for as long as there is work for it."""

    command: Words | None = Field(
        None, description="The program, perhaps of another environment. By default the kind's own, on the PATH."
    )
    weights: str | None = Field(None, min_length=1, description="The GGUF file that llama.cpp serves.")
    args: Words = Field([], description="Further flags. All but those for memory and parallelism decide results.")
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(
        {}, description="Environment variables of the server."
    )
    timeout: float = Field(3600, gt=0, description="Seconds that it may take to get ready, downloads included.")

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, command: list[str] | None) -> list[str] | None:
        if command is not None and not (command and command[0]):
            raise ValueError("names no program")
        return command

    @field_validator("args")
    @classmethod
    def _leave_our_flags_alone(cls, args: list[str]) -> list[str]:
        for flag in map(flag_of, args):
            for flags, advice in _RESERVED.items():
                if flag in flags.split():
                    raise ValueError(f"cannot hold {flag}: {advice}")
        return args

    def unknown_flags(self) -> list[str]:
        """The flags that may make a server run code, as a plugin or a middleware does, for all that is known here."""
        flags = filter(None, map(flag_of, self.args))
        return [flag for flag in flags if not (_HARMLESS.fullmatch(flag) or _ARITHMETIC.fullmatch(flag))]

    def results_rest_on(self) -> dict[str, Any]:
        """The settings that go into a fingerprint. Where the program and the weights lie is not among them."""
        weights = self.weights and PurePath(self.weights).name
        return {"server.launch.weights": weights, "server.launch.args": deciding_args(self.args)}
