import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from hlv_assets.engine.local import LocalEngine
from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.estimates.config import EstimatorSettings
from hlv_assets.studies.cross_cot.items.prompts import NLI_PROMPT
from hlv_assets.studies.cross_cot.options.names import NLI, listed_in
from hlv_assets.studies.cross_cot.options.replies import Reply, chosen_option, stated_shares
from hlv_assets_tests.cases import CASES
from hlv_assets_tests.engine.server.stand_ins import chat_completion
from hlv_assets_tests.report.contents import Contents

LIST_CUE = "Among A, B and C, of 100 people: A:"


@pytest.mark.parametrize(
    ("text", "cue", "letter"),
    [
        (" B. It may or may not be", "option", "B"),
        (" **C** (contradiction)", "option", "C"),
        (" (A). It is true, and B is", "option", "A"),
        (" A since the man", "option", "A"),
        (" A\nStep 2:", "option", "A"),
        (" _B_", "option", "B"),
        (" neutral.", "option", "B"),
        (" $\\boxed{\\text{C}}", "option", "C"),
        (" It is false (contradiction)", "option", "C"),
        (" It may or may not be true (", "option", "B"),
        (" It may or may", "option", "B"),
        (" Contradiction (as", "option", "C"),
        (" It is", "option", None),
        (" It is true that dogs", "option", None),
        (" A or B", "option", None),
        (" A, B, and C", "option", None),
        (" **B**/**C**", "option", None),
        (" D.", "option", None),
        (" Because it", "option", None),
        (" 2", "option", None),
        ("", "option", None),
        ("Option B", "", "B"),
        ("The answer is 'B'.", "", "B"),
        ("A", "", "A"),
        ("A is right.", "", "A"),
        ("A dog is an animal, so the answer is **C**.", "", "C"),
        ("I would choose option B.", "", "B"),
        ("Answer: C", "", "C"),
        ("A dog is an animal.", "", None),
        ("The answer is A or C.", "", None),
        ("Option A fits less. My answer is B.", "", None),
        ("It is not option A.", "", None),
        ("It is not entailment", "", None),
        ("I cannot say.", "", None),
    ],
)
def test_a_sampled_answer_is_one_letter_or_invalid(text, cue, letter):
    assert chosen_option(Reply(text, cue=cue), NLI, listed_in(NLI_PROMPT)) == (letter and "ABC".index(letter))


@pytest.mark.parametrize(
    ("reply", "shares"),
    [
        (Reply(" 60%\nShare choosing B: 30%\nShare choosing C: 10%\n\nSo A: 100%", True, LIST_CUE), [60, 30, 10]),
        (Reply(" 60, B: 30, C: 10", cue=LIST_CUE), [60, 30, 10]),
        (Reply("**A** (entailment): 50 %\n- B) 25.5%\n- C. 20,5%"), [50, 25.5, 20.5]),
        (Reply("A third would not agree.\n| A | 33 |\n| B | 33 |\n| C | 33 |"), [33, 33, 33]),
        (Reply("A. Two of 3 dogs: 70%\nB. 20%\nC. 10%"), [70, 20, 10]),
        (Reply("60% choose A, 30% choose B and 10% choose C."), [60, 30, 10]),
        (Reply("20% A\n30% B\n50% C"), [20, 30, 50]),
        (Reply('{"A": 0.7, "B": 0.2, "C": 0.1}'), [70, 20, 10]),
        (Reply('{"Entailment": 5, "Neutral": 15, "Contradiction": 80}'), [5, 15, 80]),
        (Reply((CASES / "quoted_shares.txt").read_text()), [30, 70, 0]),
        (Reply("{‘entailment’: ‘5%’, ‘neutral’: ‘15%’, ‘contradiction’: ‘80%’}"), [5, 15, 80]),
        (Reply('[{\n"option": "A",\n"share": 0.6},\n{\n"option": "C",\n"share": 0.4}]'), [60, 0, 40]),
        (Reply('{"option_a": 10, "option_b": 20, "option_c": 70}'), [10, 20, 70]),
        (Reply("<mm:think>A: 90%, B: 5%, C: 5%</mm:think>[0.1, 0.2, 0.7]"), [10, 20, 70]),
        (Reply("[0.5, 0.5]"), None),
        (Reply("C: 50%\nA: 55%"), [55, 0, 50]),
        (Reply("A: 45%\nB: 45%\nC: 5%"), [45, 45, 5]),
        (Reply("A: 45%\nB: 45%\nC: 4.9%"), None),
        (Reply("A: 50%\nB: 50%\nC: 5.1%"), None),
        (Reply("A: 0.5%\nB: 0.3%\nC: 0.2%"), None),
        (Reply("A: 110%\nB: -10%\nC: 0%"), None),
        (Reply("A: 50-60%\nB: 30%\nC: 10%"), None),
        (Reply("A: 60%\nB: 38%\nC: 2", is_cut_off=True), None),
        (Reply("People differ."), None),
        (Reply(""), None),
    ],
)
def test_stated_shares_count_only_if_they_add_up(reply, shares):
    assert stated_shares(reply, NLI) == (shares and pytest.approx(np.divide(shares, sum(shares))))


def test_estimators_are_a_list_or_a_section():
    for setting in (["over_traces", {"sampled": {"samples": 3}}], {"over_traces": None, "sampled": {"samples": 3}}):
        estimators = EstimatorSettings(estimators=setting).estimators
        assert (list(estimators.listed), estimators.sampled.samples) == (["over_traces", "sampled"], 3)
    for wrong, message in [(["verbalized"], "Did you mean 'verbalised'"), ({"sampled": {"steps": [11]}}, "no step 11")]:
        with pytest.raises(ValueError, match=message):
            EstimatorSettings(estimators=wrong)


def test_over_traces_averages_before_it_scores_and_logits_is_the_first_trace(built, loads):
    built.set(cross_cot={"replicates": 2, "estimators": {"over_traces": {"steps": [-1]}}})
    built.build(*built.WORK, "estimates", "estimate_metrics")
    assert {asset for asset, *_ in loads} == {"traces", "logits"}
    cell = "model = 'a' AND cot_source = 'b' AND step = 2"
    labels, plain = dict(built.sql("SELECT uid, label_dist FROM items")), {"over_traces": [], "logits": []}
    for uid, logits in built.sql(f"SELECT uid, list(logits ORDER BY replicate) FROM logits WHERE {cell} GROUP BY uid"):
        for name, expected in (("over_traces", softmax(logits, axis=1).mean(axis=0)), ("logits", softmax(logits[0]))):
            (row,) = built.sql(
                f"SELECT probabilities FROM estimates WHERE {cell} AND uid = '{uid}' AND estimator = '{name}'"
            )
            assert row[0] == pytest.approx(expected)
            plain[name].append(jensenshannon(expected, labels[uid], base=2))
    (row,) = built.sql(
        f"SELECT jsd, difference_jsd, n FROM estimate_metrics WHERE {cell} AND estimator = 'over_traces'"
    )
    assert row == pytest.approx(
        (np.mean(plain["over_traces"]), np.mean(plain["over_traces"]) - np.mean(plain["logits"]), 3)
    )
    assert built.sql("SELECT DISTINCT step FROM estimates WHERE estimator = 'over_traces'") == [(2,)]


def test_samples_branch_from_one_cache_and_a_new_step_or_estimator_costs_only_itself(built, loads, monkeypatch):
    engines, load = [], LocalEngine.load
    monkeypatch.setattr(LocalEngine, "load", lambda *args: engines.append(load(*args)) or engines[-1])
    sampled = {"samples": 50, "max_new_tokens": 1, "steps": [0, 2]}
    built.set(cross_cot={"readers": ["a"], "estimators": {"sampled": sampled}})
    built.build()
    assert loads == [("estimates", "a", 3 + 6)]
    assert engines[0].tokens_computed < built.sql("SELECT sum(n_tokens) FROM logits WHERE step IN (0, 2)")[0][0]
    assert built.sql(
        "SELECT DISTINCT n_total, len(replies), list_unique(replies) > 1 FROM estimates WHERE estimator = 'sampled'"
    ) == [(50, 50, True)]
    built.set(
        cross_cot={
            "estimators": {
                "sampled": sampled | {"steps": [0, 1, -1]},
                "verbalised": {"steps": [0], "tokens_per_option": 1},
            }
        }
    )
    built.build()
    assert loads[1:] == [("estimates", "a", 6 + 3)]
    assert built.sql(
        "SELECT DISTINCT n, n_excluded, valid_share, jsd FROM estimate_metrics WHERE estimator = 'verbalised'"
    ) == [(0, 3, 0, None)]
    built.build("report")
    assert "readings, 0.0% are valid" in (built.folder / "report.html").read_text()


def test_a_hosted_model_takes_part_on_its_own_reasoning_or_on_a_trace_in_the_prompt(built, loads, serve):
    answers = iter(["B", "**B**", "The answer is C.", "No idea."] * 100)

    def reply(body):
        asked = body["messages"][-1]["content"]
        if "percentage" in asked:
            return chat_completion(content="A: 50%\nB: 30%\nC: 16%")
        return (
            chat_completion(content=next(answers))
            if "letter" in asked
            else chat_completion(content="A", reasoning="I think so.")
        )

    server = serve({"/v1/chat/completions": reply})
    model = {"checkpoint": "big", "server": {"kind": "openai", "url": server.url, "concurrency": 1}}
    built.set(models={"b": model}, cross_cot={"readers": ["b"]})
    with pytest.raises(HlvError, match="can take part through the estimators"):
        _ = built.project
    built.set(cross_cot={"estimators": {"sampled": {"samples": 4}, "verbalised": {}}})
    built.build()
    rows = built.sql(
        "SELECT DISTINCT cot_source, estimator, trace_in, valid_share, probabilities FROM estimates ORDER BY ALL"
    )
    assert rows == [
        (source, name, placed, valid, pytest.approx(shares))
        for source, placed in (("a", "prompt"), ("b", "own_turn"))
        for name, valid, shares in (
            ("sampled", 0.75, [0, 2 / 3, 1 / 3]),
            ("verbalised", 1, [50 / 96, 30 / 96, 16 / 96]),
        )
    ]
    assert not built.count("logits") and built.count("estimate_metrics WHERE n = 3 AND difference_n = 0") == 8
    turns = [[message["content"] for message in body["messages"]] for body in server.bodies]
    assert sum(each[1:2] == ["I think so."] for each in turns) == 3 * 5
    for (text,) in built.sql("SELECT trim(reasoning) FROM traces WHERE cot_source = 'a'"):
        assert sum(len(each) == 1 and text.strip() in each[0] for each in turns) == 5
    built.build("report")
    assert "its own earlier turn" in Contents((built.folder / "report.html").read_text()).text
