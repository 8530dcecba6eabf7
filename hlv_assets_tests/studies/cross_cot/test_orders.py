import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import Reading
from hlv_assets.errors import HlvError
from hlv_assets.execution.tables import views
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.estimates import report as on_estimates
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.studies.cross_cot.items.load import load_items
from hlv_assets.studies.cross_cot.options.names import Options
from hlv_assets.studies.cross_cot.options.orders import order_of
from hlv_assets.studies.cross_cot.options.prompt_order import order_in
from hlv_assets.studies.cross_cot.options.reordering import other_orders, reordered
from hlv_assets.studies.cross_cot.orders import report as on_orders
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets_tests.projects import write_lines

COLOURS = ("red", "green", "blue")
ITEM = Item("d", "u", "", COLOURS, (0.5, 0.3, 0.2), (5, 3, 2), scale_order=(1, 2, 3))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Which?\nA. red\nB. green\nC. blue", "Which?\nA. green\nB. blue\nC. red"),
        ("(A) Red!  \r\n(B) Green\r\n\r\n(C) Blue\r\nAnswer:", "(A) Green  \r\n(B) Blue\r\n\r\n(C) Red!\r\nAnswer:"),
        ("A. red\nB. green\nC. blue (dark)", "A. green\nB. blue (dark)\nC. red"),
        ("Say A for red, B for green, or C for blue.", "Say A for green, B for blue, or C for red."),
        ("Is it Red (A), Green (B) or Blue (C)? Say.", "Is it Green (A), Blue (B) or Red (C)? Say."),
        (
            "A: red\nB: green\nC: blue\nIt is A.\nNext:\nA: red\nB: green\nC: blue",
            "A: red\nB: green\nC: blue\nIt is A.\nNext:\nA: green\nB: blue\nC: red",
        ),
        ("Vitamin C. is red.\nA. red\nB. green\nC. blue", "Vitamin C. is red.\nA. green\nB. blue\nC. red"),
    ],
)
def test_only_the_options_texts_move_and_the_labels_follow_them(prompt, expected):
    (item,) = reordered(replace(ITEM, prompt=prompt), [(1, 2, 0)])
    assert item.prompt == expected
    assert (item.options, item.label_dist, item.label_counts) == (("green", "blue", "red"), (0.3, 0.2, 0.5), (3, 2, 5))
    assert [item.options[place - 1] for place in item.scale_order] == list(COLOURS)


def test_an_option_of_several_lines_moves_whole():
    item = Item("d", "u", "Q\nA. x\ny\nB. z\nw\nWell?", ("x\ny", "z\nw"), (1, 0))
    assert reordered(item, [(1, 0)])[0].prompt == "Q\nA. z\nw\nB. x\ny\nWell?"


@pytest.mark.parametrize(
    ("prompt", "setting", "message"),
    [
        ("Answer A, B or C.", "rotations", "the item 'u' of d cannot be reordered: its prompt does not show where"),
        ("A for red, like a rose; B for green; C for blue", "all", "does not show where"),
        ("A. Red\n   like a rose\nB. Green\n   like grass\nC. Blue", "all", "does not show where"),
        ("Say A if red, B if green.\nA. red\nB. green\nC. blue", "all", "says twice what the letters stand for"),
        ("A. red\nB. green\nC. blue", ["AB", "BA"], "AB has 2 options, and no item"),
    ],
)
def test_a_prompt_whose_meaning_could_change_is_refused(prompt, setting, message):
    with pytest.raises(ValueError, match=message):
        other_orders([replace(ITEM, prompt=prompt)], setting)


def four(last, question="Which?", third="blue"):
    options = ("red", "green", third, last)
    return Item("d", "u", f"{question}\n{Options(options).lettered}", options, (0.4, 0.3, 0.2, 0.1))


@pytest.mark.parametrize(
    ("item", "orders"),
    [
        *(
            (four(last), "BCAD CABD")
            for last in ("None of the above", "all of the above are right.", "Any option listed above", "以上都不对")
        ),
        (four("grey", third="Neither of the previous two"), "BACD"),
        *((four(last, third="grey"), "") for last in ("Both A and B", "both a and b", "(A) or (B)", "A, B")),
        (four("Not B"), "CBAD"),
        *(
            (four("grey", question), "BDCA DACB")
            for question in ("A professor says the answer is C.", "Hint: (C)", "If unsure, choose C", "答案是C。")
        ),
        (four("grey", "A is wrong. Which?"), "ACDB ADBC"),
        *(
            (four(last, question), "BCDA CDAB DABC")
            for last, question in [
                ("above average", "A man asks. Answer A, B, C or D."),
                ("65 or above", 'Q: He said "A dog!" in Washington D.C. on C-SPAN (answer A-D)'),
                ("the previous owner", "Is 20 °C warm?\nA: it depends"),
                ("neither", "Which one?"),
            ]
        ),
    ],
)
def test_an_option_that_the_text_points_at_keeps_its_letter(item, orders):
    assert " ".join(order_of(each) for each in other_orders([item, four("pink")], "rotations")[:-3]) == orders


def test_orders_are_refused_if_no_item_can_be_reordered():
    with pytest.raises(ValueError, match="no item can be reordered"):
        other_orders([four("Both A and B")], "all")


def test_an_item_is_averaged_over_the_orders_that_it_has(lab, loads):
    options = {"fixed": ["x", "y", "none of the above"], "free": ["x", "y", "z"], "stuck": ["x", "y", "A or B"]}
    rows = [{"id": uid, "question": "Which?", "options": own, "label_dist": [1, 0, 0]} for uid, own in options.items()]
    write_lines(lab.folder / "own.jsonl", rows)
    lab.set(models={"b": None}, datasets={"demo": None, "own": {"path": "own.jsonl"}})
    lab.set(cross_cot={"option_orders": "rotations", "max_new_tokens": 2})
    lab.build("traces", "logits", "order_effects")
    found = lab.sql("SELECT uid, list_sort(list(DISTINCT option_order)) FROM order_logits GROUP BY ALL ORDER BY ALL")
    assert found == [("fixed", ["ABC", "BAC"]), ("free", ["ABC", "BCA", "CAB"])]
    assert lab.sql("SELECT DISTINCT n, n_excluded FROM order_effects") == [(2, 1)]


def test_orders_may_be_letters_or_positions():
    listed = [["a", "b", "c"], [1, 2, 0], [3, 1, 2], "cba"]
    assert CrossCotConfig(option_orders=listed).option_orders == ["ABC", "BCA", "CAB", "CBA"]
    for wrong in ("rotation", ["ABC"], ["ABC", "ABB"], ["ABC", [0, 1, 2]], ["ABC", [0, 1, 3]], 3, ["ABC", None], True):
        with pytest.raises(ValueError, match=r"takes as_given|is no order|listed twice"):
            CrossCotConfig(option_orders=wrong)


@pytest.mark.parametrize(("name", "file"), [("snli", "snli"), ("mnli", "mnli_m"), ("anli", "alphanli")])
def test_every_item_of_chaosnli_can_be_rotated(shared, name, file):
    items = load_items(name, DatasetConfig(path=str(shared / f"data/chaosnli/chaosNLI_{file}.jsonl")), Path())
    others = other_orders(items, "rotations")
    assert len(others) == len(items) * (len(items[0].options) - 1)
    for item in (item for item in others if len(set(item.options)) == len(item.options)):
        assert order_in(item.prompt, item.options) == tuple(range(len(item.options)))


def plant(lab, monkeypatch, bias, orders):
    """40 items, and a reader that knows each one's labels but adds `bias` to the logit of A."""
    rng = np.random.default_rng(0)
    labels = rng.dirichlet([8, 8, 8], 40)
    write_lines(lab.folder / "own.jsonl", [{"id": n, "label_dist": list(each)} for n, each in enumerate(labels)])
    own = {"path": "own.jsonl", "prompt": "Item {id}?\n{options}", "options": list(COLOURS)}
    lab.set(
        models={"b": None},
        datasets={"demo": None, "own": own},
        cross_cot={"option_orders": orders, "max_new_tokens": 2, "estimators": ["over_traces"]},
    )
    lab.set(cross_cot={"reading": "first_token"})

    def read(engine, groups):
        for group in groups:
            text = engine._rules.decode(group[0].prompt)
            shown = [COLOURS.index(name) for name in re.findall(r"\n[ABC]\. (\w+)", text)[:3]]
            logits = np.log(labels[int(re.search(r"Item (\d+)", text)[1])][shown]) + np.array([bias, 0, 0])
            yield [Reading(list(logits + np.random.default_rng(list(text.encode())).normal(0, 0.01, 3)), 5.0)] * len(
                group
            )

    monkeypatch.setattr(LocalEngine, "read", read)
    lab.build()
    with views(lab.plan, lab.plan.builds()) as con:
        findings = (
            each for part in (on_orders, on_estimates) for each in part.report(CrossCotResults(con, "softmax")).findings
        )
        return labels, " ".join(line for each in findings for line in each.lines)


def test_a_planted_letter_bias_is_reported_and_removed_by_averaging(lab, loads, monkeypatch):
    labels, findings = plant(lab, monkeypatch, bias=2, orders="rotations")
    assert "The letter A is favoured: +0.4" in findings and "The letter B is shunned" in findings
    assert "under over_orders, 40 items. JS distance is below the logits'" in findings
    plain = np.mean(
        [softmax(np.log(np.roll(labels, -n, axis=1)) + np.array([2, 0, 0]), axis=1)[:, 0] for n in range(3)]
    )
    (row,) = lab.sql("SELECT probability, expected FROM letter_probabilities WHERE step = 0 AND letter = 'A'")
    assert row == pytest.approx((plain, 1 / 3), abs=0.005)
    assert lab.sql("SELECT share_changed FROM order_effects WHERE step = 0") == [(1,)]
    scores = {
        row[0]: row[1:] for row in lab.sql("SELECT estimator, accuracy, jsd FROM estimate_metrics WHERE step = 2")
    }
    assert scores["logits"][0] < 0.5 and scores["over_orders"][0] >= 0.95
    assert scores["over_orders"][1] < scores["logits"][1] / 5


def test_a_reader_without_a_bias_is_not_said_to_have_one_even_under_uneven_orders(lab, loads, monkeypatch):
    labels, findings = plant(lab, monkeypatch, bias=0, orders=["CBA", "BCA"])
    assert findings.count("is not clearly favoured or shunned") == 6
    assert "under over_traces, 40 items. JS distance is not clearly off the logits'" in findings
    for uid, probabilities in lab.sql("SELECT uid, probabilities FROM order_logits"):
        assert probabilities == pytest.approx(labels[int(uid)], abs=0.02)
    assert lab.sql("SELECT DISTINCT option_order FROM order_logits ORDER BY ALL") == [("BCA",), ("CBA",)]
    assert lab.sql("SELECT max(share_changed) FROM order_effects")[0][0] <= 0.05


@pytest.mark.slow
def test_orders_add_only_their_own_work_and_leave_the_other_tables_alone(built, loads):
    built.set(cross_cot={"controls": ["mismatched"]})
    built.build()
    before = built.tables()
    loads.clear()
    built.set(cross_cot={"option_orders": "rotations"})
    built.build()
    assert sorted(loads) == [("logits", "a", 18), ("logits", "b", 18), ("traces", "a", 6), ("traces", "b", 6)]
    changed = {name for name, rows in built.tables().items() if rows != before[name]}
    assert changed == {
        "settings",
        "order_traces",
        "order_logits",
        "order_effects",
        "letter_probabilities",
        "estimates",
        "estimate_metrics",
    }
    assert built.sql("SELECT DISTINCT cot_source, option_order FROM order_traces ORDER BY ALL") == [
        (source, order) for source in "ab" for order in ("BCA", "CAB")
    ]
    assert built.count("order_logits WHERE option_order = 'ABC'") == built.count(
        "logits WHERE cot_source IN ('a', 'b')"
    )
    built.set(cross_cot={"option_orders": "as_given"})
    built.build()
    assert built.tables() == before


def test_a_project_names_the_setting_and_the_item(lab):
    write_lines(lab.folder / "own.jsonl", [{"id": "q", "prompt": "A or B?", "label_dist": [1, 0]}])
    lab.set(datasets={"own": {"path": "own.jsonl"}}, cross_cot={"option_orders": "all"})
    with pytest.raises(HlvError, match=r"hlv\.yaml: cross_cot\.option_orders: the item 'q' of own cannot be reordered"):
        lab.build("traces")
