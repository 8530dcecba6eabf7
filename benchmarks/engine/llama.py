"""llama-server as a baseline."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.engine.harness import Bench, now
from hlv_assets.engine.protocol import GenerateRequest

TOP_TOKENS = 10
SETTINGS = [
    f"--cache-ram 0 --flash-attn {flash} --cache-type-k {cache} --cache-type-v {cache}"
    for flash in ("on", "off")
    for cache in ("f16", "f32")
]
"""The fastest on a trial is used. A cache in f16 is coarser than the engine's, which is to the server's advantage."""


class Llama:
    """A client that sends token ids and decodes greedily."""

    def __init__(self, url: str) -> None:
        self._url = url

    def logprobs(self, prompt: Sequence[int]) -> dict[int, float]:
        """The likeliest next tokens' log-probabilities."""
        reply = self._complete(prompt, n_predict=1, n_probs=TOP_TOKENS)
        return {top["id"]: top["logprob"] for top in reply["completion_probabilities"][0]["top_logprobs"]}

    def generate(self, requests: Sequence[GenerateRequest]) -> list[list[int]]:
        """Send every request at once. The server queues those that find no free slot."""

        def one(request: GenerateRequest) -> list[int]:
            return self._complete(request.prompt, n_predict=request.max_new_tokens, ignore_eos=True)["tokens"]

        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(one, requests))

    def _complete(self, prompt: Sequence[int], **settings: Any) -> Any:
        body = {"prompt": list(prompt), "temperature": 0, "cache_prompt": True, "return_tokens": True, **settings}
        request = Request(f"{self._url}/completion", json.dumps(body).encode(), {"Content-Type": "application/json"})
        with build_opener(ProxyHandler({})).open(request, timeout=3600) as reply:
            return json.load(reply)


@contextmanager
def llama(bench: Bench, trial: Callable[[Llama], object], *, slots: int, context: int) -> Iterator[Llama | None]:
    """A running server at its best settings, which has answered once, or None after saying why there is none."""
    if reason := _why_not(bench):
        print(f"\nThe llama-server rows are skipped: {reason}.")
        yield None
        return
    from benchmarks.llama_cpp import cpu_features, llama_server

    checkpoint, threads = bench.options.checkpoint, bench.options.threads

    @contextmanager
    def started(settings: str) -> Iterator[Llama]:
        with llama_server(checkpoint, slots=slots, context=context, threads=threads, more=settings.split()) as url:
            client = Llama(url)
            client.logprobs(range(100, 110))
            yield client

    def seconds(settings: str) -> float:
        with started(settings) as client:
            start = now()
            trial(client)
            return now() - start

    tried = {settings: seconds(settings) for settings in SETTINGS}
    best = min(tried, key=tried.__getitem__)
    print(f"\nllama-server's CPU features: {cpu_features(checkpoint)}. Its settings, with seconds on a trial:\n")
    for settings, took in tried.items():
        print(f"- `{settings}`: {took:.1f}{' (used)' if settings == best else ''}")
    with started(best) as client:
        yield client


def _why_not(bench: Bench) -> str | None:
    if "llama.cpp" not in bench.options.peers:
        return "--peers leaves it out"
    if not bench.is_float32:
        return "its model file is in float32"
    try:
        from benchmarks.llama_cpp import missing
    except ImportError as error:
        return str(error)
    return missing()
