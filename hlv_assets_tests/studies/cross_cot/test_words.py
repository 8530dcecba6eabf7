"""`answers: words`."""

import numpy as np
import pytest
import torch

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.checkpoint import Checkpoint
from hlv_assets.engine.model import open_model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.prompts import NLI_PROMPT
from hlv_assets.studies.cross_cot.logits.reading import ItemPrefixes, read_prefixes
from hlv_assets.studies.cross_cot.options.words import in_words
from hlv_assets_tests.engine.families import CHATML, PLAIN, small_tokenizer
from hlv_assets_tests.projects import SMOL_135M
from hlv_assets_tests.studies.cross_cot.test_formatting import scripted

CUE = "My answer is"
SCALE = ("very polite", "very rude", "agree", "agree strongly")


def read(model, words, prompt="Q?"):
    item = ItemPrefixes(prompt, tuple("ABCDE"[: len(words)]), [[""]], words)
    (((step,),),) = read_prefixes(model, [item], CUE, "standard", "through_formatting")
    return step


def totals(step):
    return np.exp(np.array(step.reading.logits) - step.reading.logsumexp)


@pytest.fixture(scope="module")
def chat():
    tokenizer = small_tokenizer(PLAIN, CHATML)
    tokenizer.add_tokens([" very", " Very", "very", " polite", " rude", " agree", " strongly", " **", " un", " unsure"])
    return ChatFormat(ModelSpec("lab/small"), Checkpoint(tokenizer))


@pytest.mark.parametrize(
    ("words", "script", "expected"),
    [
        (SCALE, {"": {" very": 0.5}, " very": {" polite": 0.6, " rude": 0.2}}, [0.3, 0.1, 0, 0]),
        (SCALE, {"": {" agree": 0.5}, " agree": {" strongly": 0.2, ".": 0.1}}, [0, 0, 0.4, 0.1]),
        (SCALE, {"": {" very": 0.2, " Very": 0.4}, " very": {" rude": 1}, " Very": {" rude": 0.5}}, [0, 0.4, 0, 0]),
        (SCALE, {"": {" **": 0.5}, " **": {"very": 0.8}, " **very": {" polite": 0.5}}, [0.2, 0, 0, 0]),
        (("very polite", "rude"), {"": {" very": 0.5, " rude": 0.3}}, [0.5, 0.3]),
        (("unz", "unsure"), {"": {" un": 0.5, " unsure": 0.2}, " un": {"z": 0.6, "s": 0.2}}, [0.3, 0.3]),
        (("7", "rude"), {"": {" ": 0.5}, " ": {"7": 0.2}}, [0.1, 0]),
    ],
    ids=["shared", "a start", "capital", "bold", "the rest is free", "other tokens", "a space tells nothing"],
)
def test_an_option_has_the_tokens_that_tell_it_from_the_others(chat, words, script, expected):
    assert totals(read(scripted(chat, script, CUE), words)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("script", [{"": "too_long"}, {"": {" very": 0.5}, " very": "too_long"}])
def test_a_token_that_cannot_be_read_leaves_no_logits(chat, script):
    reading = read(scripted(chat, script, CUE), SCALE).reading
    assert (reading.status, reading.logits) == ("too_long", [None] * 4)


@pytest.mark.slow
def test_a_real_model_gives_what_plain_passes_give(monkeypatch):
    from transformers import AutoModelForCausalLM

    monkeypatch.setattr("hlv_assets.studies.cross_cot.logits.formatting.LEAST_PROBABILITY", 1)
    model, network = open_model(ModelSpec(SMOL_135M, dtype="float32")), AutoModelForCausalLM.from_pretrained(SMOL_135M)
    step, network = read(model, SCALE, f"Thank you!\nThe options are: {', '.join(SCALE)}."), network.float()

    def plain(text):
        tokens = model.chat.encode_text(text)
        with torch.inference_mode():
            shares = network(torch.tensor([[*step.request.prompt, *tokens]])).logits[0].double().softmax(-1)
        return np.prod([shares[n - len(tokens) - 1, token].item() for n, token in enumerate(tokens)])

    def up_to(first, telling):
        """The first word, and the first token of the second."""
        return plain(first + model.chat.token_text(model.chat.encode_text(telling)[0]))

    def of(first, second):
        capital = first.title()
        return up_to(first, second) + up_to(capital, second) + up_to(capital, second.title())

    strongly = of(" agree", " strongly")
    expected = [of(" very", " polite"), of(" very", " rude"), plain(" agree") + plain(" Agree") - strongly, strongly]
    assert totals(step) == pytest.approx(expected, abs=1e-4)
    assert totals(step) / totals(step).sum() == pytest.approx(expected / np.sum(expected), abs=1e-4)


@pytest.mark.parametrize(
    ("prompt", "options", "ending"),
    [
        ("Q?\nA. yes\nB. no\nThanks.", ("yes", "no"), "Q?\nThe options are: yes, no.\nThanks."),
        ("Q? A. yes\nB. no", ("yes", "no"), "Q? The options are: yes, no."),
        ("Q?\n(A) yes\n(B) no", ("A", "B"), "Q?\nThe options are: yes, no."),
        ("Q?\nA. Yes, sir\nB. No", ("Yes, sir", "No"), "Q?\nThe options are:\nYes, sir\nNo"),
        (
            NLI_PROMPT,
            ("entailment", "neutral", "contradiction"),
            "\nIt is false (contradiction)\nThe options are: entailment, neutral, contradiction.",
        ),
    ],
)
def test_the_prompt_names_the_options_without_letters(prompt, options, ending):
    assert in_words(Item("d", "1", prompt, options, ())).prompt.endswith(ending)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ("Say A for yes, or B for no.", ("yes", "no"), "running text"),
        ("Answer A or B.\nA. yes\nB. no", ("yes", "no"), "asks for a letter"),
        ("A. yes\nB. yes", ("A", "B"), "the same name"),
    ],
)
def test_a_prompt_that_needs_its_letters_is_refused(prompt, options, message):
    with pytest.raises(ValueError, match=message):
        in_words(Item("d", "1", prompt, options, ()))


@pytest.mark.parametrize("other", [{"rollouts": {}}, {"estimators": ["sampled"]}, {"reading": "first_token"}])
def test_settings_that_need_letters_are_refused(lab, other):
    lab.set(cross_cot={"answers": "words", **other})
    with pytest.raises(HlvError, match="answers: words"):
        _ = lab.project


def test_a_study_in_words_has_orders_and_sentences_and_shares_no_reading_with_letters(lab, loads):
    lab.set(models={"b": None})
    lab.build(*lab.WORK)
    lettered = set(lab.sql("SELECT logits::VARCHAR FROM logits"))
    lab.set(cross_cot={"answers": "words", "cue": None, "option_orders": ["ABC", "CBA"], "sentences": {}})
    lab.build()
    assert lab.project.config.cross_cot.cue == CUE
    assert lab.count("logits WHERE status = 'ok' AND len(logits) = 3") == 9
    assert not lettered & set(lab.sql("SELECT logits::VARCHAR FROM logits"))
    assert lab.count("order_traces WHERE prompt LIKE '%The options are: contradiction, neutral, entailment.'") == 3
    assert lab.count("order_effects") == 3
    last = "SELECT uid, arg_max(probabilities[1], progress) FROM {} GROUP BY uid ORDER BY uid"
    by_step = lab.sql(last.format("item_metrics WHERE probability_mode = 'softmax'"))
    assert dict(lab.sql(last.format("sentence_effects"))) == pytest.approx(dict(by_step), abs=1e-4)


def test_a_variant_in_words_takes_its_own_default_cue(lab):
    lab.set(cross_cot={"cue": None}, variants={"words": {"cross_cot": {"answers": "words", "max_new_tokens": 0}}})
    lab.run()
    cues = lab.sql("SELECT value ->> 'cue' FROM variants.settings WHERE section = 'cross_cot' ORDER BY variant")
    assert cues == [("My answer is option",), (CUE,)]
    assert lab.count("variants.logits WHERE variant = 'words' AND cot_source = 'none' AND status = 'ok'") == 6
