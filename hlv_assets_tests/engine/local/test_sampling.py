import pytest
import torch
from transformers import (
    LogitsProcessorList,
    MinPLogitsWarper,
    RepetitionPenaltyLogitsProcessor,
    TemperatureLogitsWarper,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

from hlv_assets.engine.local.sampling import Draw, draw_tokens, kept_probabilities
from hlv_assets.engine.protocol import Sampling


def random_logits(rows, size):
    return torch.randn(rows, size, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("top_k", [0, 20])
@pytest.mark.parametrize("top_p", [1.0, 0.9, 0.01])
@pytest.mark.parametrize("min_p", [0.0, 0.1])
def test_filters_keep_what_transformers_keeps(top_k, top_p, min_p):
    # The flat rows have a nucleus of thousands of tokens, and the sharp ones of a few.
    logits = random_logits(4, 3000).double() * torch.tensor([[0.2], [1], [3], [6]])
    steps = [TemperatureLogitsWarper(0.7), TopKLogitsWarper(top_k or 3000), TopPLogitsWarper(top_p)]
    expected = LogitsProcessorList([*steps, MinPLogitsWarper(min_p)])(None, logits).softmax(-1)
    kept = kept_probabilities(logits, Sampling(0.7, top_k, top_p, min_p))
    torch.testing.assert_close(kept / kept.sum(-1, keepdim=True), expected)


def test_the_repetition_penalty_is_that_of_transformers():
    logits = random_logits(40, 30) - torch.linspace(0, 4, 40)[:, None]
    seen = logits.topk(3).indices
    expected = RepetitionPenaltyLogitsProcessor(1.3)(seen, logits).argmax(-1)
    draws = [Draw(Sampling(0.0, repetition_penalty=1.3), 0, 0, row) for row in seen.tolist()]
    assert draw_tokens(logits, draws).tolist() == expected.tolist() != logits.argmax(-1).tolist()


@pytest.mark.parametrize("varying", ["seed", "position"])
def test_draws_follow_the_distribution(varying):
    tokens, weights = [0, 1, 255, 256, 257, 599], torch.tensor([0.3, 0.05, 0.15, 0.1, 0.38, 0.02])
    logits = torch.full((5000, 600), -torch.inf)
    logits[:, tokens] = weights.log()
    draws = [Draw(Sampling(), 1, 1, ())._replace(**{varying: index}) for index in range(5000)]
    counts = draw_tokens(logits, draws).bincount(minlength=600)[tokens]
    assert counts.sum() == 5000
    chi_squared = ((counts - 5000 * weights) ** 2 / (5000 * weights)).sum()
    assert torch.distributions.Chi2(len(counts) - 1).cdf(chi_squared) < 0.99


def test_rounding_noise_in_the_logits_changes_no_draw():
    logits = random_logits(300, 5000)
    draws = [Draw(Sampling(), seed, 0, ()) for seed in range(300)]
    assert draw_tokens(logits, draws).tolist() == draw_tokens(logits + 1e-5 * logits.flip(1), draws).tolist()


def test_rows_with_different_settings_share_a_batch():
    logits = random_logits(6, 500)
    draws = [Draw(Sampling(temperature=seed % 3), seed, 4, ()) for seed in range(6)]
    alone = [int(draw_tokens(row[None], [draw])) for row, draw in zip(logits, draws, strict=True)]
    assert draw_tokens(logits, draws).tolist() == alone
