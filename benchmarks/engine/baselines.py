"""The usual ways to read and generate with transformers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import ContinuousBatchingConfig, GenerationConfig

from hlv_assets.engine.protocol import GenerateRequest

RELEASED_NEW_TOKENS = 20


@torch.inference_mode()
def plain_pass(model: Any, prompt: Sequence[int]) -> Tensor:
    """The cheapest plain pass: it keeps no cache and projects only the last position."""
    ids = torch.tensor([prompt], device=model.device)
    return model(ids, use_cache=False, logits_to_keep=1).logits[0, -1].float().cpu()


def released_reading(model: Any, prompt: Sequence[int]) -> Tensor:
    """One step of the released CoT-HLV loop: a short greedy generation, whose first logits are the reading."""
    output = _generate(model, [prompt], RELEASED_NEW_TOKENS, output_logits=True)
    return output.logits[0][0].float().cpu()


def static_batch(model: Any, requests: Sequence[GenerateRequest]) -> list[list[int]]:
    """`generate` on a padded batch, which runs until its longest row is done."""
    longest = max(request.max_new_tokens for request in requests)
    rows = _generate(model, [request.prompt for request in requests], longest).sequences[:, -longest:].tolist()
    return [row[: request.max_new_tokens] for row, request in zip(rows, requests, strict=True)]


@contextmanager
def continuous_batching(model: Any, tokens: int) -> Iterator[Callable[[Sequence[GenerateRequest]], list[list[int]]]]:
    """Transformers' continuous batching, started and warmed up once. Its caches get room for `tokens` at least."""
    # On a GPU it sizes itself. On a CPU it would take most of the memory.
    sizes = {} if model.device.type == "cuda" else {"num_blocks": 32 + tokens // 32, "max_batch_tokens": 512}
    greedy = GenerationConfig(do_sample=False, eos_token_id=-1)
    with model.continuous_batching_context_manager(
        generation_config=greedy, continuous_batching_config=ContinuousBatchingConfig(**sizes)
    ) as manager:

        def generate(requests: Sequence[GenerateRequest]) -> list[list[int]]:
            names = [manager.add_request(list(each.prompt), max_new_tokens=each.max_new_tokens) for each in requests]
            results = [manager.get_result(timeout=60) for _ in names]
            tokens = {result.request_id: result.generated_tokens for result in results if result and not result.error}
            if [len(tokens.get(name, ())) for name in names] != [each.max_new_tokens for each in requests]:
                raise RuntimeError(next((each.error for each in results if each), None) or "traces are incomplete")
            return [tokens[name] for name in names]

        yield generate


@torch.inference_mode()
def _generate(model: Any, prompts: Sequence[Sequence[int]], new_tokens: int, **options: Any) -> Any:
    width = max(map(len, prompts))
    ids = [[0] * (width - len(prompt)) + list(prompt) for prompt in prompts]
    mask = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return model.generate(
        torch.tensor(ids, device=model.device),
        attention_mask=torch.tensor(mask, device=model.device),
        max_new_tokens=new_tokens,
        do_sample=False,
        repetition_penalty=1.0,
        return_dict_in_generate=True,
        **options,
    )
