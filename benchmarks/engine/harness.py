"""The model under test, interleaved timing, and tables."""

import os
import platform
import sys
import time
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program, ReadRequest
from hlv_assets.engine.spec import Dtype, ModelSpec


class Endless:
    """A token format with no end of turn, so that every side writes exactly the tokens asked for."""

    eos_ids: frozenset[int] = frozenset()
    context_length = None

    def decode(self, tokens: Sequence[int]) -> str:
        raise NotImplementedError("the benchmark uses no stop strings")


@dataclass(frozen=True)
class Bench:
    """One model in one precision. The engine and the baselines share its weights."""

    options: Namespace
    chat: ChatFormat
    engine: LocalEngine

    @classmethod
    def load(cls, options: Namespace, dtype: Dtype) -> "Bench":
        spec = ModelSpec(options.checkpoint, dtype=dtype, device_map=options.device)
        engine = LocalEngine.load(spec, Endless())
        engine.model.generation_config.eos_token_id = None
        return cls(options, ChatFormat.load(spec), engine)

    @property
    def is_float32(self) -> bool:
        return self.engine.model.dtype == torch.float32

    def rounds(self, at_most: int) -> int:
        """The runs of a side that is too slow for many, unless all are asked for."""
        return self.options.rounds if self.options.full else min(self.options.rounds, at_most)


@dataclass
class Side:
    """One way to do the work. `work` takes the round's number, so that no round finds another's prompts cached.

    A side that does only a part of the work has its time multiplied by `scale`.
    """

    work: Callable[[int], Any]
    rounds: int
    scale: float = 1.0
    seconds: list[float] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    @property
    def median(self) -> float:
        return self.scale * median(self.seconds)


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def interleave(sides: Mapping[str, Side]) -> None:
    """Run the sides in turn, round by round, so that a drift in the machine's speed falls on all of them."""
    for number in range(max(side.rounds for side in sides.values())):
        for name, side in sides.items():
            if number < side.rounds:
                start = now()
                side.results.append(side.work(number))
                side.seconds.append(now() - start)
                print(f"{name}, round {number + 1}: {side.seconds[-1]:.2f} s", file=sys.stderr)


def run_apart(engine: LocalEngine, requests: Sequence[GenerateRequest]) -> list[Generation]:
    """Run each request as a program of its own."""

    def program(index: int) -> Program[tuple[int, Generation]]:
        return index, (yield [requests[index]])[0]

    results = dict(engine.run(map(program, range(len(requests)))))
    return [results[index] for index in range(len(requests))]


def read_together_and_alone(engine: LocalEngine, groups: Sequence[Sequence[ReadRequest]]) -> tuple[Tensor, Tensor]:
    """A row of logits for each request: from full passes, and from a pass of its own."""
    together = [reading.logits for group in engine.read(groups) for reading in group]
    alone = [next(engine.read([[request]]))[0].logits for group in groups for request in group]
    return torch.tensor(together), torch.tensor(alone)


def agreement(bench: Bench, name: str, ours: Sequence[Sequence[int]], theirs: Sequence[Sequence[int]]) -> str:
    """How many sequences are equal. A near tie may part a few in float32, and many in half precision."""
    equal = sum(list(one) == list(other) for one, other in zip(ours, theirs, strict=True))
    if equal < len(ours) * (0.75 if bench.is_float32 else 0.1):
        raise SystemExit(f"{name} wrote the engine's tokens in only {equal} of {len(ours)} sequences.")
    return f"{equal} of {len(ours)}"


def print_table(title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n{note}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def hardware(device: str) -> str:
    if device == "cuda":
        return torch.cuda.get_device_name()
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    return f"{name}, {os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return int(text)
