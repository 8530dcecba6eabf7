"""The reading `through_formatting`, against sums over paths that are worked out in the plain way."""

import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.checkpoint import Checkpoint
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import TOP_TOKENS, Reading
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.studies.cross_cot.logits.formatting import LEAST_PROBABILITY, LEAST_WORD_PROBABILITY, MOST_TOKENS
from hlv_assets.studies.cross_cot.logits.reading import ItemPrefixes, option_mass, read_prefixes, top_tokens
from hlv_assets_tests.engine.families import CHATML, PLAIN, small_tokenizer
from hlv_assets_tests.engine.local.tiny import build_model

CUE = "The Answer is:"


@pytest.fixture(scope="module")
def chat():
    tokenizer = small_tokenizer(PLAIN, CHATML)
    tokenizer.add_tokens([" **", "(A", "boxed", " Also", " man", " because"])
    tokenizer.add_special_tokens({"additional_special_tokens": ["$$"]})
    return ChatFormat(ModelSpec("lab/small"), Checkpoint(tokenizer))


def token(chat, text):
    (only,) = chat._encode(text)
    return only


def read(model, prefixes=("so",), reading="through_formatting", cue=CUE):
    ((steps,),) = read_prefixes(model, [ItemPrefixes("Q?", ("A", "B"), [prefixes])], cue, "standard", reading)
    return steps


def scripted(chat, script, cue=CUE):
    """A model whose next-token probabilities, or else a status, are given for each text after the cue."""

    def answer(request):
        shares = script.get(chat.decode(request.prompt).rpartition(cue)[2], {})
        if isinstance(shares, str):
            return Reading([None, None], None, shares)
        logprobs = {token(chat, text): math.log(share) for text, share in shares.items()}
        reading = Reading([logprobs.get(i, -99) + 7 for i in request.option_ids], 7.0, top=list(logprobs.items()))
        more = request.follow(reading) if request.follow else []
        return Reading(reading.logits, 7.0, top=reading.top, followed=list(map(answer, more)))

    return Model(None, chat, SimpleNamespace(read=lambda groups: (list(map(answer, group)) for group in groups)))


@pytest.mark.parametrize(
    ("script", "totals"),
    [
        ({"": {" **": 0.5, " A": 0.3, " B": 0.1}, " **": {"B": 0.8, "A": 0.1}}, [0.35, 0.5]),
        ({"": {"A": 0.2, "(A": 0.1, " A": 0.3, " Also": 0.2}}, [0.6, 0]),
        ({"": {"\\": 0.5}, "\\": {"boxed": 0.8, "A": 0.2}, "\\boxed": {"{": 1}, "\\boxed{": {"B": 0.5}}, [0, 0.2]),
        ({"": {"<": 0.5}, "<": {"b": 0.6, "B": 0.2}, "<b": {">": 0.5, "A": 0.5}, "<b>": {"B": 1}}, [0, 0.25]),
        ({"": {":": 0.5}, ":": {" A": 0.4, "B": 0.2}}, [0.2, 0.1]),
        ({"": {"$$": 0.5, "x": 0.3, "(": 0.009}, "$$": {"A": 1}, "x": {"A": 1}, "(": {"A": 1}}, [0, 0]),
        ({"*" * n: {"*": 0.9, "A": 0.1} for n in range(20)}, [1 - 0.9 ** (MOST_TOKENS + 1), 0]),
    ],
    ids=["bold", "one token", "boxed", "tag", "colon", "special, a word, and unlikely", "depth"],
)
def test_the_paths_to_a_letter_add_up(chat, script, totals):
    (step,) = read(scripted(chat, script))
    assert np.exp(np.array(step.reading.logits) - 7) == pytest.approx(totals, abs=1e-9)
    assert option_mass(step.first) == pytest.approx(script[""].get(" A", 0) + script[""].get(" B", 0), abs=1e-9)


@pytest.mark.parametrize(
    ("cue", "script", "totals"),
    [
        (CUE, {"": {"\n": 1}, "\n": {"A": 0.6, "B": 0.4}, "\nA": {" man": 0.7}, "\nB": {" man": 1}}, [0, 0.4]),
        (CUE, {"": {"\n": 1}, "\n": {"A": 0.6, "B": 0.4}, "\nA": {".": 0.5, " because": 0.2, "$$": 0.2}}, [0.6, 0.4]),
        (CUE, {"": {" A": 0.5, "(A": 0.2}, " A": {" man": 0.6, "\n": 0.2}, "(A": {" man": 0.5, ")": 0.5}}, [0.225, 0]),
        (
            "It is option",
            {"": {" A": 0.5, " **": 0.5}, " A": {" man": 1}, " **": {"A": 1}, " **A": {" man": 1}},
            [0.5, 0],
        ),
    ],
    ids=["a word", "the option", "after a colon", "not in the middle of a sentence"],
)
def test_the_word_a_is_no_option(chat, cue, script, totals):
    (step,) = read(scripted(chat, script, cue), cue=cue)
    assert np.exp(np.array(step.reading.logits) - 7) == pytest.approx(totals, abs=1e-3)


def test_with_no_other_path_the_logits_are_the_first_tokens(chat):
    model = scripted(chat, {"": {" A": 0.6, " Also": 0.3, " B": 0.1}})
    assert read(model)[0].reading.logits == pytest.approx(read(model, reading="first_token")[0].reading.logits)


@pytest.mark.parametrize("status", ["too_long", "unknown_option", "failed"])
def test_a_path_that_cannot_be_read_is_not_taken_for_zero(chat, status):
    (step,) = read(scripted(chat, {"": {" A": 0.5, "(": 0.5}, "(": status}))
    assert (step.reading.status, step.reading.logits, step.first.status) == (status, [None, None], "ok")


def test_top_tokens_keep_the_space_that_sentencepiece_drops():
    chat = ChatFormat(ModelSpec("lab/small"), Checkpoint(small_tokenizer(PLAIN, CHATML, sentencepiece=True)))
    reading = Reading([0.0], 0.0, top=[(chat.option_ids("A", CUE, "standard")[0], math.log(0.123456))] * 6)
    assert top_tokens(chat, reading) == {"top_tokens": [" A"] * 5, "top_probabilities": [0.1235] * 5}


def test_the_local_engine_gives_the_sum_of_plain_passes(chat):
    formatting, letters = [" **", "(", "\n"], {"A": 0, " A": 0, "(A": 0, "B": 1, " B": 1}
    likely = [token(chat, text) for text in (*formatting, *letters)]
    network = build_model("llama", vocab_size=len(chat._tokenizer), max_position_embeddings=256, num_hidden_layers=2)
    with torch.no_grad():
        # One constant feature puts these tokens on top, and the others vary their shares with the prompt.
        network.model.embed_tokens.weight[:, 0] = 1000
        network.model.norm.weight[1:] = 30
        network.model.norm.weight[0] = 1
        network.lm_head.weight[:, 0] = 0
        network.lm_head.weight[likely, 0] = 3

    def share_that_ends(prompt):
        with torch.inference_mode():
            top = network(torch.tensor([prompt])).logits[0, -1].double().softmax(0).topk(TOP_TOKENS)
        is_word = torch.tensor([bool(re.match(r" ?\w", chat.token_text(each))) for each in top.indices.tolist()])
        return (top.values[~is_word].sum() / top.values.sum()).item()

    def totals(prompt, share=1.0, depth=0):
        with torch.inference_mode():
            shares = network(torch.tensor([prompt])).logits[0, -1].double().softmax(0)
        assert set(likely) <= set(shares.topk(TOP_TOKENS).indices.tolist())
        found = np.zeros(2)
        for text, option in letters.items():
            joint = share * shares[token(chat, text)].item()
            may_be_a_word = option == 0 and joint >= LEAST_WORD_PROBABILITY
            found[option] += joint * (share_that_ends([*prompt, token(chat, text)]) if may_be_a_word else 1)
        for after in (token(chat, text) for text in formatting):
            if depth < MOST_TOKENS and (joint := share * shares[after].item()) >= LEAST_PROBABILITY:
                found += totals([*prompt, after], joint, depth + 1)
        return found

    for step in read(Model(None, chat, LocalEngine(network, chat)), ("", "so the", "so the thinking")):
        found = np.exp(np.array(step.reading.logits) - step.reading.logsumexp)
        assert found == pytest.approx(totals(step.request.prompt), rel=1e-3)
        assert any(followed.followed for followed in step.first.followed)
        assert option_mass(step.reading) > option_mass(step.first)
