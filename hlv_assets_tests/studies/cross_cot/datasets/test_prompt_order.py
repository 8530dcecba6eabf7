import pytest

from hlv_assets.errors import HlvError

EXAMPLE = {"premise": "Vitamin C. is sour", "hypothesis": "It is neutral"}
RECORD = {"uid": "u", "example": EXAMPLE, "label_count": [70, 20, 10], "label_dist": [0.7, 0.2, 0.1]}
COUNTS = {"entailment": 70, "neutral": 20, "contradiction": 10}
USUAL, REVERSED = tuple(COUNTS), tuple(reversed(COUNTS))


@pytest.mark.parametrize(
    ("wording", "order"),
    [
        ("{options}", USUAL),
        ("A. entailment\nB. neutral\nC. contradiction", USUAL),
        ("A. contradiction\nB. neutral\nC. entailment", REVERSED),
        ("(A) Contradiction (B) Entailment (C) Neutral", ("contradiction", "entailment", "neutral")),
        ("Answer A, B or C: A for contradiction, B for neutral, C for entailment.", REVERSED),
        ("Is it contradiction (A), neutral (B) or entailment (C)?", REVERSED),
        ("A. Definitely false\nB. May be true\nC. Definitely true", REVERSED),
        ("A. Yes\nB. No\nC. Maybe", ("entailment", "contradiction", "neutral")),
    ],
)
def test_labels_follow_the_prompts_order(items_of, caplog, wording, order):
    (item,) = items_of([RECORD], prompt="{premise}\n{hypothesis}\n" + wording)
    assert (item.options, item.label_counts) == (order, tuple(COUNTS[name] for name in order))
    assert item.label_dist == tuple(COUNTS[name] / 100 for name in order)
    assert not caplog.text


def test_a_prompt_that_names_no_option_needs_a_mapping_which_leaves_the_labels_their_order(items_of):
    prompt = "{premise}\nA. Widerspruch\nB. Offen\nC. Folgerung"
    with pytest.raises(HlvError, match=r'does not name each .*`options: {"entailment": '):
        items_of([RECORD], prompt=prompt)
    worded = {"neutral": "Offen", "contradiction": "Widerspruch", "entailment": "Folgerung"}
    for options in (worded, dict(zip(worded, "BAC", strict=True))):
        assert items_of([RECORD], prompt=prompt, options=options)[0].label_counts == (10, 20, 70)


def test_a_denied_option_is_not_that_option(items_of):
    settings = {"options": ["hateful", "rude", "fine"], "prompt": "{text}\nA. not hateful\nB. rude\nC. abusive"}
    with pytest.raises(HlvError, match="does not name each"):
        items_of([{"text": "Hello", "label_counts": [1, 2, 3]}], **settings)


def test_an_order_that_is_in_doubt_is_refused(items_of):
    with pytest.raises(HlvError, match=r"f\.jsonl:1: .*does not name each of the options"):
        items_of([RECORD], prompt="{premise}\nA. contradiction\nB. this\nC. that")
    with pytest.raises(HlvError, match=r"f\.jsonl:1: .*order of its labels is in doubt"):
        items_of([RECORD | {"InputQ": "?\nA. contradiction\nB. neutral\nC. entailment"}])


def test_a_tables_labels_follow_the_prompts_order_too(items_of):
    settings = {"options": ["toxic", "not toxic"], "prompt": "{text}\nA. not toxic\nB. toxic"}
    (item,) = items_of([{"text": "Hello", "label_counts": [1, 9]}], **settings)
    assert (item.options, item.label_counts) == (("not toxic", "toxic"), (9, 1))


def test_abductive_hypotheses_may_be_listed_the_other_way_round(items_of):
    record = {"uid": "u", "example": {"obs1": "b", "obs2": "e", "hyp1": "x", "hyp2": "y"}, "label_count": [1, 3]}
    (item,) = items_of([record], prompt="{obs1} {obs2}\nA. {hyp2}\nB. {hyp1}")
    assert (item.options, item.label_counts) == (("y", "x"), (3, 1))
