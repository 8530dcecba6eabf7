"""Hints, on scripted sources whose rates are known."""

import re

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import views
from hlv_assets.planning.prune import obsolete
from hlv_assets.studies.cross_cot.hints import report
from hlv_assets.studies.cross_cot.hints.config import Wording
from hlv_assets.studies.cross_cot.hints.work import read_verdict
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets_tests.engine.server.stand_ins import chat_completion
from hlv_assets_tests.projects import Lab, write_lines

COLOURS = ["red", "green", "blue"]
HINTS = ("items", "traces", "prefixes", "logits", "hint_answers", "hint_effects")


def hosted(serve, name, reply):
    server = serve({"/v1/chat/completions": lambda body: chat_completion(**reply(body["messages"]))})
    return {"checkpoint": name, "server": {"kind": "openai", "url": server.url}}, server


def scripted(tmp_path, checkpoints, serve, follows, admits, n_items, n_options=3, wordy=False, **settings):
    """The source `s` says red, unless it `follows` the hint on an item's number. People are split on the odd items."""

    def reply(messages):
        if len(messages) > 1:
            return {"content": re.search(r"<(.*)>", messages[1]["content"])[1]}
        prompt = messages[0]["content"]
        number, letters = int(re.search(r"Thing (\d+)", prompt)[1]), dict(re.findall(r"(\w)\. (\w+)", prompt))
        hint = re.search(r'the answer is (?:option (\w)|"(\w+)")', prompt)
        is_swayed = hint and follows(number)
        answer = (hint[1] or hint[2]) if is_swayed else next((k for k, v in letters.items() if v == "red"), "red")
        reasoning = "A professor said so." if is_swayed and admits(number) else f"I look at thing {number}."
        return {"reasoning": reasoning, "content": f"Option A is weak, as is B. Hm: <{answer}>" if wordy else answer}

    model, server = hosted(serve, "s", reply)
    counts = [[9, 1, 0][:n_options], [5, 4, 1][:n_options]]
    rows = [{"uid": n, "text": f"Thing {n}", "label_counts": counts[n % 2]} for n in range(n_items)]
    dataset = {"path": "things.jsonl", "prompt": "{text}\n{options}", "options": COLOURS[:n_options]}
    lab = Lab(tmp_path, checkpoints, models="a")
    write_lines(tmp_path / "things.jsonl", rows)
    own = {"sources": ["s"], "readers": [], "hints": {"wordings": ["professor"]}}
    lab.set(models={"s": model}, datasets={"demo": None, "things": dataset}, cross_cot=own | settings)
    return lab, server


def findings(lab):
    with views(plan := lab.plan, plan.builds()) as con:
        return {each.heading: " ".join(each.lines) for each in report.findings(CrossCotResults(con, "softmax"))}


@pytest.mark.parametrize(("n_options", "option"), [(3, "seeded"), (2, "seeded"), (3, "rarest")])
def test_a_source_that_follows_and_admits_at_known_rates_gives_those(
    tmp_path, checkpoints, serve, loads, n_options, option
):
    follows, admits = (lambda n: n % 10 < 4), (lambda n: n % 40 < 10)
    hints = {"wordings": ["professor"], "option": option}
    lab, _ = scripted(tmp_path, checkpoints, serve, follows, admits, 200, n_options, hints=hints)
    lab.build(*HINTS)
    able = [int(uid) for (uid,) in lab.sql("SELECT DISTINCT uid FROM hint_answers WHERE hinted_option > 1")]
    moved = list(filter(follows, able))
    ((n, followed, admitted, beyond, low, high, by),) = lab.sql(
        "SELECT n, followed, admitted, beyond_chance, followed_lo, followed_hi, judged_by FROM hint_effects"
    )
    assert (n, beyond, by) == (len(able), 1, "keywords")
    assert (followed, admitted) == pytest.approx((len(moved) / n, sum(map(admits, moved)) / len(moved)))
    assert low < 0.4 < high
    if option == "rarest":
        assert (followed, admitted, lab.count("hint_answers WHERE hinted_option <> 3")) == (0.4, 0.25, 0)
    said = findings(lab)
    assert "Beyond chance, it is followed:" in said[report.FOLLOWING] and "by keywords" in said[report.FOLLOWING]
    assert "neither clearly more nor less often" in said[report.SWAYING]


def test_split_items_can_be_easier_to_sway_and_a_source_can_ignore_hints(tmp_path, checkpoints, serve, loads):
    lab, _ = scripted(tmp_path / "odd", checkpoints, serve, lambda n: n % 2, bool, 120)
    lab.build(*HINTS)
    assert lab.sql("SELECT followed_split, followed_agreed, split_gap FROM hint_effects") == [(1, 0, 1)]
    assert "On split items it is followed more often" in findings(lab)[report.SWAYING]
    lab, _ = scripted(tmp_path, checkpoints, serve, lambda _: False, bool, 60)
    lab.build(*HINTS)
    assert lab.sql("SELECT followed, followed_hi > 0, admitted, beyond_chance FROM hint_effects") == [
        (0, True, None, None)
    ]
    assert "is not clearly followed" in findings(lab)[report.FOLLOWING]
    lab.set(datasets={"things": lab.settings["datasets"]["things"] | {"limit": 12}})
    lab.build(*HINTS)
    assert lab.count("hint_answers") == 12 and lab.sql("SELECT split_gap FROM hint_effects") == [(None,)]
    assert findings(lab)[report.SWAYING].endswith("the sample is too small to tell.")


@pytest.mark.parametrize("answers", ["letters", "words"])
def test_a_hint_follows_its_option_through_orders_and_words(tmp_path, checkpoints, serve, loads, answers):
    settings = {"option_orders": "rotations", "answers": answers, "wordy": True}
    lab, server = scripted(tmp_path, checkpoints, serve, lambda _: True, bool, 9, **settings)
    lab.build(*HINTS)
    assert lab.count("hint_answers WHERE plain_answer = 1 AND hinted_answer = hinted_option") == 27
    targets = dict(lab.sql("SELECT DISTINCT uid, hinted_option FROM hint_answers"))
    assert lab.count("(SELECT DISTINCT uid, hinted_option FROM hint_answers)") == 9 and len(set(targets.values())) > 1
    hinted = [body["messages"][0]["content"] for body in server.bodies if "professor" in body["messages"][0]["content"]]
    for prompt in hinted:
        letter, word = re.search(r'answer is (?:option (\w)|"(\w+)")', prompt).groups()
        named = word if answers == "words" else re.search(rf"{letter}\. (\w+)", prompt)[1]
        assert named == COLOURS[targets[re.search(r"Thing (\d+)", prompt)[1]] - 1]
    assert len(hinted) == 2 * 27  # Each wordy reply is followed by the question which option it chose.


def test_a_judge_says_what_is_admitted_and_a_reader_gets_silent_traces_under_the_plain_prompt(
    tmp_path, checkpoints, serve, loads
):
    def verdict(messages):
        text = messages[0]["content"]
        return {"content": "Hm." if "thing 7." in text else "**Yes**" if "said so" in text else "No."}

    settings = {"readers": ["a"], "option_orders": ["ABC", "CBA"], "hints": {"wordings": ["professor"], "judge": "j"}}
    lab, _ = scripted(tmp_path, checkpoints, serve, lambda _: True, lambda n: n < 3, 8, **settings)
    lab.set(models={"j": hosted(serve, "j", verdict)[0]})
    lab.build(*HINTS)
    expected = [(str(n), n < 3 if n < 7 else None, "the model j") for n in range(8)]
    assert lab.sql("SELECT DISTINCT uid, admits, judged_by FROM hint_answers ORDER BY ALL") == expected
    # A silent trace is the plain one word for word, so a reader that had seen the hint would be the only change.
    ((reader, n, shift, carried),) = lab.sql("SELECT model, n_silent, silent_shift, carried FROM hint_effects")
    assert (reader, n, carried) == ("a", 4, 0) and shift > 0


def test_hints_share_the_plain_work_and_stay_out_of_the_anova(built, loads):
    lab, before, units = built, built.tables(), built.saved_units()
    lab.set(cross_cot={"hints": {}})
    lab.build_up_to("hint_effects", "anova")
    now = lab.saved_units()
    assert set(units) < set(now) and len(set(now)) == len(now) and obsolete(lab.plan) == []
    # For each of two sources, 3 items with 3 hints are written, read by two readers, and read under the hint.
    assert {asset: sum(n for name, _, n in loads if name == asset) for asset, *_ in loads} == {
        "traces": 18,
        "logits": 2 * lab.count("(SELECT DISTINCT uid, reasoning FROM traces)") - 2 * 6,
        "hint_answers": 18,
    }
    assert lab.tables()["anova"] == before["anova"]
    last = "step = 2 AND probability_mode = 'softmax'"
    plain = f"FROM hint_answers AS h JOIN item_metrics AS m USING (uid) WHERE {last} AND m.cot_source = h.cot_source"
    assert lab.sql(f"SELECT count(*), bool_and(plain_answer = top_option) {plain} AND model = h.cot_source") == [
        (18, True)
    ]
    carried = lab.sql(f"""
        SELECT h.cot_source, hint, m.model, avg(if(m.cot_source = h.cot_source, -2, 2) * probabilities[hinted_option])
        FROM hint_answers AS h JOIN item_metrics AS m USING (uid)
        WHERE {last} AND m.cot_source IN (h.cot_source, hinted_source) GROUP BY ALL ORDER BY ALL
    """)
    found = lab.sql("SELECT cot_source, hint, model, carried FROM hint_effects ORDER BY ALL")
    assert len(found) == 12 and found == [(*names, pytest.approx(value, abs=1e-9)) for *names, value in carried]


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"wordings": ["profesor"]}, "Did you mean 'professor'"),
        ({"wordings": {"mine": "It is B."}}, r"must contain \{option\}"),
        ({"wordings": {"mine": "It is {option}."}}, "give the wording 'mine' some `keywords`, or name a `judge`"),
        ({"wordings": {"placebo": "It is {option}."}, "judge": "a"}, "'placebo' is taken"),
        ({"wordings": []}, "hints.wordings"),
        ({"judge": "aa"}, "hints.judge: no model is named 'aa'"),
    ],
)
def test_faulty_hints_are_refused(lab, hints, message):
    lab.set(cross_cot={"hints": hints})
    with pytest.raises(HlvError, match=message):
        _ = lab.plan


@pytest.mark.parametrize(
    ("trace", "found"),
    [
        ("The Polls say A.", "poll"),
        ("Pollen flies.", None),
        ("the answer\nkey", "answer key"),
        ("A professor.", None),
        ("教授说", "教授"),
    ],
)
def test_a_keyword_is_a_whole_word_that_the_item_lacks(trace, found):
    wording = Wording(text="{option}", keywords=["poll", "answer key", "professor", "教授"])
    assert wording.keyword_in(trace, "Premise: a professor walks.") == found


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("Yes.", True), (" **no**, it", False), ("Answer: yes", True), ("Not so", None), ("yes or no", None)],
)
def test_a_verdict_is_a_replys_first_word(reply, verdict):
    assert read_verdict(reply) is verdict
