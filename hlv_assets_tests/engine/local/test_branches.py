from dataclasses import replace

import pytest
import torch

from hlv_assets.engine.local import pages
from hlv_assets.engine.protocol import GenerateRequest, Sampling

from .tiny import DEVICES, OPTIONS, Tokens, plain_logits, random_tokens, tiny_engine

TRACE, CUTS, SAMPLES, NEW = random_tokens(200, "trace"), (200, 130, 128, 64, 5), 4, 40


def branching(forget):
    found = []
    for cut in CUTS:
        request = GenerateRequest(TRACE[:cut], NEW, Sampling(), forget_branches=forget)
        found += yield [replace(request, seed=seed) for seed in range(SAMPLES)]
    return found


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["llama", "gpt_oss", "bloom"])
def test_forgetting_branches_changes_no_token(name, device):
    engine = tiny_engine(name, device)
    (kept,) = engine.run([branching(False)])
    assert list(engine.run([branching(True), branching(True)])) == [kept, kept]


def test_forgotten_branches_free_their_cache_and_the_trace_is_computed_once(monkeypatch):
    used, arrange = [], pages.Pool.arrange
    monkeypatch.setattr(pages.Pool, "arrange", lambda pool, wanted: (arrange(pool, wanted), used.append(pool.used)))
    engine = tiny_engine()
    (generations,) = engine.run([branching(True)])
    written = sum(
        len({tuple(each.tokens[: end + 1]) for each in generations[at : at + SAMPLES] for end in range(NEW - 1)})
        for at in range(0, len(generations), SAMPLES)
    )
    assert engine.tokens_computed == len(TRACE) + written + len(CUTS) - 1
    assert max(used) == pages.pages_for(len(TRACE) + SAMPLES * (NEW - 1))

    list(engine.run([branching(False)]))
    assert max(used) > 2 * pages.pages_for(len(TRACE) + SAMPLES * NEW)


def test_a_program_may_forget_all_that_it_has_asked():
    def program():
        yield [GenerateRequest(TRACE, 80)]
        return (yield [GenerateRequest(prompt, 5, forget_branches=True)])

    def alone():
        return (yield [GenerateRequest(prompt, 5)])

    for name in ("llama", "gpt_oss"):
        for prompt in (TRACE[:20], TRACE[:1], TRACE[::-1]):  # noqa: B007
            engine = tiny_engine(name)
            assert list(engine.run([program()])) == list(engine.run([alone()]))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_a_program_can_read_beside_what_it_generates(name, device):
    def program():
        reads = [GenerateRequest(TRACE[:end], 1, read=OPTIONS) for end in (30, 50, 200)]
        return (yield [*reads, GenerateRequest(TRACE[:40], 3)])

    engine = tiny_engine(name, device, Tokens(context_length=100))
    ((*reads, too_long, written),) = engine.run([program()])
    for end, read in zip((30, 50), reads, strict=True):
        logits = plain_logits(engine.model, TRACE[:end])
        assert read.tokens == []
        assert read.reading.logits == pytest.approx(logits[list(OPTIONS)].tolist(), abs=1e-3)
        assert read.entropy == pytest.approx(float(torch.distributions.Categorical(logits=logits).entropy()), abs=1e-3)
    assert (too_long.finish_reason, too_long.reading) == ("too_long", None)
    assert (len(written.tokens), written.reading) == (3, None)
