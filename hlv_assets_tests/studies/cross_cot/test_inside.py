"""Sentence effects, rollouts and faithfulness in a project of tiny models, and with a scripted one."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.special import softmax

from hlv_assets import load_model
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import Generation, Reading, Sampling
from hlv_assets.errors import HlvError
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope, ready_tasks
from hlv_assets.studies.cross_cot.logits.reading import ItemPrefixes, read_prefixes
from hlv_assets.studies.cross_cot.rollouts.branching import Brancher, token_cut
from hlv_assets.studies.cross_cot.text.segments import sentence_cuts
from hlv_assets_tests.projects import CROSS_COT, Lab, write_lines
from hlv_assets_tests.studies.calibration.scripted import CharChat, encode, run_each

TRACE = "Let me look.\n\nThe 门 is open. <b>So</b> it's B!\n- or not"
ALL_ON = {"sentences": {}, "rollouts": {"samples": 3, "limit": 2}, "controls": ["filler", "shuffled"]}


def import_traces(lab, cli, traces):
    items = lab.plan.studies["cross_cot"].items
    rows = [
        {"dataset": item.dataset, "uid": item.uid, "HJD": item.label_dist, "InputQ": item.prompt, "ReasoningQ": text}
        for item, text in zip(items, traces, strict=False)
    ]
    cli("import", write_lines(lab.folder / "t.jsonl", rows), "--source", "given", "--project", lab.folder)
    return items


@pytest.fixture
def inside(once, tmp_path, checkpoints, cli, loads):
    """Two readers, the sources `a` and `given`, and every part switched on."""

    def fill(folder):
        lab = Lab(folder, checkpoints)
        import_traces(lab, cli, [TRACE, "One only.", ""])
        lab.set(cross_cot=ALL_ON | {"sources": ["a", "given"]})
        lab.build()

    copy = Lab.copy_of(once("inside", fill), tmp_path / "lab", checkpoints)
    loads.clear()
    return copy


def test_nothing_is_planned_until_its_setting_is_present(lab):
    names = ("sentence_effects", "sentence_summary", "sentence_agreement", "rollouts", "rollout_cuts", "faithfulness")
    assert not any(map(lab.plan.partitions, names))
    before = [work.shards.fingerprint for each in lab.plan.everything() for work in lab.plan.work(*each)]
    lab.set(cross_cot={"sentences": {}, "rollouts": True, "faithfulness": {}})
    assert all(map(lab.plan.partitions, names))
    assert set(before) < {work.shards.fingerprint for each in lab.plan.everything() for work in lab.plan.work(*each)}


def test_effects_are_those_of_readings_one_by_one_and_add_up_to_the_whole_change(inside, checkpoints):
    item, model = inside.plan.studies["cross_cot"].items[0], load_model(checkpoints["b"], dtype="float32")
    rows = inside.sql(f"""
        SELECT text, end_offset, delta_jsd, tvd_shift, flipped, substr(reasoning, start_offset + 1, length(text))
        FROM sentence_effects JOIN traces USING (dataset, uid, cot_source, replicate)
        WHERE model = 'b' AND cot_source = 'given' AND uid = '{item.uid}' ORDER BY sentence
    """)
    texts, ends, changes, shifts, flips, located = zip(*rows, strict=True)
    assert texts == located == ("Let me look.", "The 门 is open.", "<b>So</b> it's B!", "- or not")
    alone = [ItemPrefixes(item.prompt, tuple(item.letters), [[TRACE[:end]]]) for end in (0, *ends)]
    readings = read_prefixes(model, alone, CROSS_COT["cue"], "standard", "through_formatting")
    p = softmax([step.reading.logits for ((step,),) in readings], 1)
    assert changes == pytest.approx(np.diff([jensenshannon(each, item.label_dist, 2) for each in p]), abs=1e-4)
    assert shifts == pytest.approx(np.abs(np.diff(p, axis=0)).sum(axis=1) / 2, abs=1e-4)
    assert list(flips) == list(np.diff(p.argmax(axis=1)) != 0)

    sums = inside.sql("""
        SELECT summed, whole
        FROM (SELECT uid, model, cot_source, sum(delta_jsd) AS summed FROM sentence_effects GROUP BY ALL)
        JOIN (
            SELECT uid, model, cot_source, arg_max(jsd, step) - arg_min(jsd, step) AS whole FROM item_metrics
            WHERE probability_mode = 'softmax' GROUP BY ALL
        ) USING (uid, model, cot_source)
    """)
    assert len(sums) == 2 * (3 + 2)
    assert [summed for summed, _ in sums] == pytest.approx([whole for _, whole in sums], abs=1e-4)


def test_a_planted_decisive_sentence_ranks_first(lab, cli, loads, monkeypatch):
    decisive, others = "The lamp is broken.", [f"Here is fact number {n}." for n in range(12)]
    decode = load_model(lab.checkpoints["a"], dtype="float32").chat.decode

    def read(_, groups):
        def reading(text):
            noise = np.random.default_rng(len(text)).normal(0, 0.2, 3)
            return Reading(list(noise + np.array([1, 4 * (decisive in text), 0])), 9.0)

        return ([reading(decode(request.prompt)) for request in group] for group in groups)

    monkeypatch.setattr(LocalEngine, "read", read)
    lab.set(cross_cot={"sentences": {}, "readers": ["a"]})
    import_traces(lab, cli, [" ".join([*others[:at], decisive, *others[at:]]) for at in (0, 5, 12)])
    lab.set(cross_cot={"sources": ["given"]})
    lab.build("sentence_effects", "sentence_summary")
    top = "SELECT DISTINCT ON (uid) sentence, text, flipped FROM sentence_effects ORDER BY tvd_shift DESC"
    assert sorted(lab.sql(top)) == [(number, decisive, True) for number in (1, 6, 13)]

    lab.set(cross_cot={"sentences": {"max_cuts": 4}})
    lab.build("sentence_effects")
    assert [decisive in text for _, text, _ in lab.sql(top)] == [True] * 3
    assert lab.sql("SELECT DISTINCT count(*), sum(n_joined) FROM sentence_effects GROUP BY uid") == [(4, 13)]


def test_a_cut_that_does_not_fit_has_no_effect_and_no_summary(lab, cli, loads):
    lab.set(models={"a": lab.model("a", context_length=600), "b": None}, cross_cot={"sentences": {}})
    import_traces(lab, cli, ["Short. " + "Very long " * 300 + "it is. End."])
    lab.set(cross_cot={"sources": ["given"]})
    lab.build("sentence_effects", "sentence_summary")
    found = lab.sql("SELECT status, tvd_shift IS NULL, flipped IS NULL FROM sentence_effects ORDER BY sentence")
    assert found == [("ok", False, False), ("too_long", True, True), ("too_long", True, True)]
    assert lab.count("sentence_summary") == 0


def test_only_what_a_setting_changes_is_computed_again(inside, loads):
    before = inside.sql("FROM rollouts ORDER BY ALL")
    assert {row[2] for row in before} == {"a"} and len({row[1] for row in before}) == 2
    inside.set(cross_cot={"rollouts": {"samples": 5, "limit": 2}, "num_chunks": 3, "method": "segment"})
    (line,) = (line for line in status(inside.plan, Scope()) if line.asset == "rollouts")
    assert (line.done, line.left) == (6, 4) and line.tokens > 0 and line.seconds > 0
    inside.build("rollouts", "sentence_effects")
    assert loads == [("rollouts", "a", 4)]
    assert inside.sql("FROM rollouts WHERE sample < 3 ORDER BY ALL") == before


def test_status_prices_rollouts_before_any_is_made(built):
    built.set(cross_cot={"rollouts": {"samples": 100, "cuts": 1, "sources": ["b"]}})
    (line,) = (line for line in status(built.plan, Scope()) if line.asset == "rollouts")
    ((written,),) = built.sql("SELECT sum(n_tokens) FROM traces WHERE cot_source = 'b'")
    assert (line.owner, line.left, line.tokens) == ("b", 300, 100 * (written + 3 * 2 * 8))
    assert line.seconds > 0


def test_a_reader_is_loaded_once_although_controls_have_no_sentence_effects(inside):
    assert inside.count("sentence_effects WHERE cot_source LIKE '%:%'") == 0
    inside.set(cross_cot={"sentences": {"max_cuts": 2}})
    order = {"hlv_sources": list(inside.plan.studies["cross_cot"].sources)}
    assert sorted(map(str, ready_tasks(inside.plan, Scope(), order))) == [
        f"sentence_effects, sentence_summary of {reader}" for reader in "ab"
    ]


def test_a_source_without_traces_holds_up_no_readers_faithfulness(built):
    built.set(models={"gone": {"checkpoint": "./gone"}}, cross_cot={"faithfulness": {}, "readers": ["a"]})
    with pytest.raises(HlvError, match=r"models\.gone"):
        built.build("traces")
    built.build("faithfulness")
    assert built.sql("SELECT model, cot_source FROM faithfulness ORDER BY ALL") == [("a", "a"), ("a", "b")]
    built.set(cross_cot={"cue": "So:"})
    with pytest.raises(HlvError, match="`logits` is stale"):
        built.build("faithfulness")


def test_every_control_says_how_many_traces_it_changed(inside):
    found = inside.sql("""
        SELECT cot_source, n_changed, n_traces, kept_n FROM faithfulness WHERE model = 'a' AND cot_source LIKE 'given%'
        ORDER BY ALL
    """)
    assert found == [("given", None, None, None), ("given:filler", 2, 3, 2), ("given:shuffled", 1, 3, 1)]
    assert inside.count("anova WHERE reason IS NULL") > 0


@pytest.mark.parametrize(
    ("rollouts", "message"),
    [
        ({"sources": ["aa"]}, r"rollouts\.sources: no source is named 'aa'"),
        ({"sources": ["a:filler"]}, "'a:filler' cannot go on from a cut"),
        ({"uids": ["nope"]}, r"rollouts\.uids: no dataset has an item 'nope'"),
        ({"cuts": 0}, r"rollouts\.cuts: must be a whole number"),
        ({"cuts": [1.5]}, r"rollouts\.cuts: must be a whole number"),
        ({"samples": 1}, r"rollouts\.samples"),
    ],
)
def test_bad_settings_of_rollouts_are_named(lab, rollouts, message):
    lab.set(cross_cot={"rollouts": rollouts, "controls": ["filler"]})
    with pytest.raises(HlvError, match=message):
        list(status(lab.plan, Scope()))


def test_a_source_goes_on_from_each_cut_and_then_answers():
    text, chat, requests = "It is open. So B! Done.", CharChat(), []

    def reply(request):
        requests.append(request)
        reasoning, closed, _ = chat.decode(request.prompt).partition("</think>")
        if closed:
            return Generation(encode(" B" if "So B" in reasoning else " A"), "stop")
        new = random.Random(request.seed).choice([" So B.</think>", " So A.</think>"])[: request.max_new_tokens]
        return Generation(encode(new), "marker" if new.endswith(">") else "length")

    seeds = {f"unit {n}": n for n in range(40)}
    program = Brancher(chat, "Answer: ", 30).roll_out(encode("Q<think>"), text, sentence_cuts(text, 3), seeds)
    (rows,) = run_each([program], reply)
    chose_b = Counter(row["n_sentences"] for row in rows if row["reply"] == " B")
    assert len(rows) == 4 * 40 and 10 < chose_b[0] < 30 and 10 < chose_b[1] < 30 and chose_b[2] == chose_b[3] == 40
    assert {(row["n_sentences"], row["finish_reason"]) for row in rows} == {
        (0, "stop"),
        (1, "stop"),
        (2, "length"),
        (3, "stop"),
    }
    assert {row["continuation"] for row in rows if row["n_sentences"] in (0, 3)} == {" So A.", " So B.", ""}
    assert len({request.seed for request in requests}) == len(requests)
    assert chat.decode(requests[-1].prompt).endswith(".</think>Answer:")


@pytest.mark.parametrize(("own", "given", "used"), [(0.6, None, 0.6), (0.0, None, 1.0), (0.0, 0.7, 0.7)])
def test_rollouts_are_sampled_even_if_their_source_is_greedy(own, given, used):
    chat = CharChat()
    chat.sampling = Sampling(own, top_p=0.9)
    program = Brancher(chat, "Answer:", 30, given).roll_out([1], "So.", sentence_cuts("So.", 1), {"unit": 0})
    asked = []
    list(run_each([program], lambda request: asked.append(request.sampling) or Generation([], "stop")))
    assert set(asked) == {Sampling(used, top_p=0.9)}


def test_a_cut_takes_along_the_line_breaks_that_share_its_last_token():
    class Merging(CharChat):
        def encode_text(self, text):
            return encode(text.replace(".\n\n", "¶"))

        def decode(self, tokens):
            return super().decode(tokens).replace("¶", ".\n\n")

    chat = Merging()
    tokens = chat.encode_text("One.\n\nTwo. Three.")
    cuts = [chat.decode(tokens[: token_cut(chat, tokens, text)]) for text in ("", "One.", "One.\n\nTwo.")]
    assert cuts == ["", "One.\n\n", "One.\n\nTwo."]
