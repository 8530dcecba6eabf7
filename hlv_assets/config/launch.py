"""`server.launch`: how to start a server, and which of its flags decide results."""

import re
import shlex
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from hlv_assets.config.section import Section

_RESERVED = {
    "--host --port --uds --connect": "a launched server listens on a free port of 127.0.0.1",
    "--api-key --api-key-file": "a launched server gets a random key",
    "--model --model-path -m": "set `checkpoint`, or `weights` for llama.cpp",
    "--served-model-name --alias -a": "set `server.model`",
    "--revision": "set the model's `revision`",
    "--max-model-len --context-length --ctx-size -c": "set the model's `context_length`",
    "--parallel -np": "set `server.concurrency`",
}

_HARMLESS = re.compile(
    r"--(gpu-memory-utilization|max-num-(seqs|batched-tokens)|(tensor|pipeline)-parallel-size|enforce-eager)|-[tp]p"
    r"|--(mem-fraction-static|max-running-requests|chunked-prefill-size|[tp]p-size|disable-cuda-graph)"
    r"|--(threads(-batch)?|u?batch-size|(n-)?gpu-layers|tensor-split|cache-ram|no-mmap|mlock)|-(tb?|u?b|ngl|ts)"
)
"""Flags that only share out memory and work. Every other one is in the fingerprint."""


def _flag(word: str) -> str | None:
    """The flag that a word is, if it is one. The servers take `_` for `-`."""
    return word.split("=")[0].replace("_", "-") if re.match(r"--?[A-Za-z]", word) else None


def _words(text: str | list[str]) -> list[str]:
    words = shlex.split(text) if isinstance(text, str) else text
    if any("\0" in word for word in words):
        raise ValueError("holds a null character")
    return words


Words = Annotated[str | list[str], AfterValidator(_words)]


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
        for flag in map(_flag, args):
            for flags, advice in _RESERVED.items():
                if flag in flags.split():
                    raise ValueError(f"cannot hold {flag}: {advice}")
        return args

    def results_rest_on(self) -> dict[str, Any]:
        """The settings that go into a fingerprint. Where the program and the weights lie is not among them."""
        deciding, harmless = [], False
        for word in self.args:
            if flag := _flag(word):
                harmless = bool(_HARMLESS.fullmatch(flag))
            if not harmless:
                deciding.append(word)
        return {"server.launch.weights": self.weights and PurePath(self.weights).name, "server.launch.args": deciding}
