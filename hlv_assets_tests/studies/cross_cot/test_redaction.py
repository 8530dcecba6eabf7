"""The cases in this file are model-labelled."""

from itertools import product

import pytest

from benchmarks.redaction import labelled_traces, table
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.controls.redaction import redact

NLI = ("entailment", "neutral", "contradiction")
STORY = ("Tom missed the bus.", "Tom won a prize.")
YES_NO = ("yes", "no")
LIKERT = ("strongly disagree", "disagree", "neither", "agree", "strongly agree")
SCALE = tuple(map(str, range(-5, 6)))
TONE = ("irony", "not_toxic", "sarcasm", "positive")
ODD = ("C++", "a.b (c)", "[x]*", "$5?")

PLAIN_STATEMENTS = [
    "The answer is B.",
    "Answer: A",
    "**Final Answer:** C",
    "Answer:\nB. Neutral",
    "So, given the context and statement, C. Contradiction is the correct answer.",
    "Therefore, the correct option is (A).",
    "I would go with option B.",
    "I'll choose neutral.",
    "The relationship is most likely entailment.",
    "So it is neutral.",
    "B. Neutral",
    "Option A is more plausible.",
    "The answer is A because he waits.",
    "$\\boxed{C}$",
]
PLAIN_REASONING = [
    "A man is standing at a bus stop.",
    "The premise does not say why he is there.",
    "To answer, I compare the two sentences.",
    "Option B would need him to be indoors.",
    "A contradiction needs both to be impossible together.",
    "The answer is a matter of what the context implies.",
    "1. He may be waiting for Mr. B. Smith.",
]
VERDICTS = {
    NLI: [
        *PLAIN_STATEMENTS,
        "So the hypothesis is true.",
        "Then the statement is **B. Neutral**.",
        "Therefore, the hypothesis is likely entailed by the premise.",
        *["The premise entails it.", "This contradicts the premise.", "The two are contradictory."],
        *["There is no contradiction.", "That makes it neutral.", "He could be anywhere, so neutral."],
        *["The statement must be _false_.", "The hypothesis can’t be true.", "It is undetermined."],
        *["The hypothesis doesn't follow.", "It does not necessarily follow.", "The claim is not supported."],
        *["It cannot be determined.", "We can't tell whether the hypothesis is true.", "It could go either way."],
        *["There isn't enough information.", "The premise neither confirms nor denies the hypothesis."],
        *["If the premise is true, the hypothesis must be true.", "It may or may not be true."],
        *["Hmm, maybe it's B.", "I'm leaning towards C.", "Probably A.", "So B?", "My guess would be b."],
        *["We can rule out C.", "A is out.", "It can't be A or C.", "Not A.", "That leaves B.", "C doesn't fit."],
        *["Between A and B, B is safer.", "Entailment would need a bus, which is not the case."],
        *["Entailment needs a bus, but there is none, so it's B.", "If he is outside then the answer is C."],
        *["The hypothesis is:\n\n**unsupported**", "<answer>B</answer>", "### Answer: \\text{B}", "**(B)**"],
        *["The best label for this pair of sentences is neutral.", "Neutral seems the safest.", "Wait -> B"],
        *["This contradiction means the answer is C.", "All things considered, neutral.", "| Answer | B |"],
        *["That corresponds to option B.", "The answer is A given the premise.", "The truth value is unknown."],
    ],
    STORY: [
        *["Hypothesis 1 is more plausible.", "The second option makes more sense.", "H2 fits better."],
        *["The first one is unlikely.", "Option B doesn't explain the ending.", "I prefer the latter."],
        *["So Tom missed the bus.", "It is more likely that Tom won a prize.", "A explains why he is late."],
        *["Option A, in which he runs, is the better bridge.", "The more plausible hypothesis is 2."],
        *["Option A says that he ran, which explains the ending.", "So the answer is 1.", "I'd pick number 2."],
    ],
    YES_NO: ["Yes.", "So, no.", "No, he is not.", "I'd say yes.", "The answer is no because he left."],
    LIKERT: ["I strongly disagree.", "The author probably agrees.", "I'd put it at agree.", "Agree fits best."],
    SCALE: ["I would rate it a 4.", "The score is -3.", "The answer is I.", "So probably 2 out of 5.", "It's ironic."],
    TONE: ["The reply is ironic.", "It sounds sarcastic.", "This is not toxic.", "It is a very positive review."],
    ODD: ["The answer is C++.", "I pick a.b (c).", "So it must be [x]*.", "It is $5?, I think."],
}
REASONING = {
    NLI: [
        *PLAIN_REASONING,
        *["Entailment means that the hypothesis must be true.", "Neutral is when neither is forced."],
        *["For a contradiction, the hypothesis has to be false.", "If the hypothesis is false, it's a contradiction."],
        *["I must decide whether the hypothesis is true, false or undetermined.", "Does the hypothesis follow?"],
        *["I have to see if the premise entails, contradicts, or is neutral to it.", "Let's check option A."],
        *["The choices are A. Entailment, B. Neutral, C. Contradiction.", "We assume that the premise is true."],
        *["The answer is one of A, B or C.", "Options:\nA. Entailment\nB. Neutral\nC. Contradiction\nGood."],
        "- Entailment: it must be true.\n- Neutral: it could be true.\n- Contradiction: it is false.",
        *["It is true that he stands.", "She wears neutral colours.", "Vitamin C is best taken daily."],
        *["The hypothesis is that a dog follows him.", 'The premise is "A dog runs."', "His age is unknown."],
        *["So the premise implies that he is outside.", "We cannot tell where he is going."],
    ],
    STORY: [
        *["Option A says that Tom missed the bus.", "Hypothesis 2 mentions a prize.", "Which one is more plausible?"],
        *["In option B, he is happy.", "A. Tom missed the bus.\nHe would be late.\nB. Tom won a prize."],
    ],
    YES_NO: ["There is no bus.", "No one waits.", "I must answer yes or no.", "Wait, no, he sits."],
    LIKERT: ["The two friends agree on a date.", "The scale runs from strongly disagree to strongly agree."],
    SCALE: ["I think he is 3 years old.", "2. He asks about 4 cats.", "So I read both again.", "I'm right here."],
    TONE: ["Irony means saying the opposite.", "Is the reply sarcastic?", "Positive words can hide a complaint."],
    ODD: ["It is axb.", "The answer is xxx.", "He writes C++ at work."],
}


def cases(sentences):
    return [pytest.param(options, each, id=each) for options, group in sentences.items() for each in group]


def letters(options):
    return "ABCDEFGHIJK"[: len(options)]


@pytest.mark.parametrize(("options", "verdict"), cases(VERDICTS))
def test_a_verdict_is_removed_wherever_it_stands(options, verdict):
    for trace in (
        "He stands there. {}\nIt rains.",
        "{}\n\nHe stands there. It rains.",
        "He stands there. It rains. {}",
    ):
        assert redact(trace.format(verdict), letters(options), options) == "He stands there. It rains."


@pytest.mark.parametrize(("options", "sentence"), cases(REASONING))
def test_reasoning_is_kept(options, sentence):
    trace = f"He stands there.\n\n{sentence} It rains."
    assert redact(trace, letters(options), options) == trace


def test_the_sentence_after_a_closing_letter_is_kept():
    assert redact("So it's B. He may be waiting.", "ABC", NLI) == "He may be waiting."


def test_a_list_of_the_options_loses_the_lines_that_judge_one():
    trace = "A. Entailment: wrong.\nB. Neutral: he may wait.\nC. Contradiction: no.\n\nB. Neutral"
    assert redact(trace, "ABC", NLI) == "B. Neutral: he may wait."


def test_a_closing_answer_does_not_pass_for_the_end_of_a_list():
    definitions = "Entailment: he has to wait.\nNeutral: he may wait."
    assert "Contradiction" not in redact(f"{definitions}\nC. Contradiction", "ABC", NLI)


@pytest.mark.parametrize("options", [(), ("", "."), ("*", "\\")])
@pytest.mark.parametrize("trace", ["", "He stands there."])
def test_options_without_words_remove_nothing(options, trace):
    assert redact(trace, "AB", options) == trace


def test_an_unknown_version_is_refused():
    with pytest.raises(ValueError, match="no redaction version 3"):
        redact("B", "ABC", NLI, version=3)


def test_version_1_removes_plain_statements_and_keeps_paraphrases():
    for statement in PLAIN_STATEMENTS:
        assert redact(f"He stands there. {statement}\nIt rains.", "ABC", NLI, 1) == "He stands there. It rains."
    for sentence in (*PLAIN_REASONING, "So the hypothesis is true."):
        assert redact(sentence, "ABC", NLI, 1) == sentence


def test_version_1_never_changes():
    """Stored readings rest on its text. The digests here are those of the released code."""
    sentences = [*PLAIN_STATEMENTS, *PLAIN_REASONING, "So the hypothesis is true.", "It is C++!", "yes"]
    traces = [f" {first}{gap}{second}\n" for first, gap, second in product(sentences, (" ", "\n", ":\n\n"), sentences)]
    texts = [redact(trace, letters(options), options, 1) for trace, options in product(traces, (NLI, YES_NO, ODD))]
    assert fingerprint(texts) == "467d7b4bc339d45161f49c229788a6aa"


def test_version_1_never_changes_on_real_traces(shared):
    texts = [redact(trace["reasoning"], "ABC", NLI, 1) for trace in labelled_traces(shared)]
    assert fingerprint(texts) == "9e3c90ca81bd18c01d41ee5ff103fb99"


def test_the_leak_on_real_traces_is_the_published_one(shared):
    assert table(shared)[2:] == [
        "| tuning | 1 | 17 of 25 | 5 of 7 | 0 of 132 | 6 of 7 |",
        "| tuning | 2 | 0 of 25 | 0 of 7 | 1 of 132 | 6 of 7 |",
        "| held out | 1 | 26 of 32 | 5 of 7 | 1 of 118 | 6 of 7 |",
        "| held out | 2 | 0 of 32 | 0 of 7 | 2 of 118 | 6 of 7 |",
        "| all | 1 | 43 of 57 | 10 of 14 | 1 of 250 | 12 of 14 |",
        "| all | 2 | 0 of 57 | 0 of 14 | 3 of 250 | 12 of 14 |",
    ]
