"""The figures and sentences on the inside of traces, on planted data."""

import numpy as np
import pytest

from hlv_assets.studies.cross_cot.faithfulness import report as on_faithfulness
from hlv_assets.studies.cross_cot.faithfulness.rows import faithfulness_tables
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.rollouts import report as on_rollouts
from hlv_assets.studies.cross_cot.rollouts.cuts import rollout_tables
from hlv_assets.studies.cross_cot.sentences import report as on_sentences
from hlv_assets.studies.cross_cot.sentences.effects import compare_readers, summarise_sentences
from hlv_assets.work.partitions import Partition
from hlv_assets_tests.report.contents import Contents
from hlv_assets_tests.report.stores import BOOTSTRAP, SENTENCE, add_readings, empty_store, fill, insert, page_of

N = 60
UIDS = [f"u{i}" for i in range(N)]
KEY = {"dataset": "toy", "cot_source": "a", "replicate": 0}


@pytest.fixture
def con():
    con = empty_store()
    add_readings(con, ["a"], n=N, steps=4, controls=["filler"])
    return con


def said(con):
    parts, results = (on_sentences, on_rollouts, on_faithfulness), CrossCotResults(con, "softmax")
    return " ".join(line for part in parts for each in part.report(results).findings for line in each.lines)


def keep(con, found):
    """Fill tables that an analysis has also left as views."""
    for name in found:
        con.execute(f"DROP VIEW IF EXISTS temp.{name}")
    fill(con, found)


def add_effects(con, model, shifts, text="A sentence."):
    numbers = np.tile(np.arange(1, shifts.shape[1] + 1), N)
    rows = {"uid": np.repeat(UIDS, shifts.shape[1]), "sentence": numbers, "progress": numbers / shifts.shape[1]}
    insert(
        con,
        "sentence_effects",
        KEY | rows | {"model": model, "tvd_shift": shifts.ravel(), "flipped": shifts.ravel() > 0.5, "text": text},
    )


def summarised(con, shifts):
    add_effects(con, "a", shifts, "<script>alert(1)</script>")
    keep(con, {"sentence_summary": summarise_sentences(con, Partition("a", "a"), BOOTSTRAP)})
    return con.sql("FROM sentence_summary").df().iloc[0]


def test_a_summary_by_hand(con):
    shifts = np.tile([0.1, 0.3, 0.0, 0.4], (N, 1))
    shifts[0], shifts[1, 2] = 0, np.nan
    row = summarised(con, shifts)
    expected = {"n": N - 2, "n_excluded": 2, "sentences": 4, "carrying": 2, "top_share": 0.5, "first_share": 0.125}
    expected |= {"early_share": 0.25, "middle_share": 0.25, "late_share": 0.5, "flips": 0}
    assert dict(row[list(expected)]) == pytest.approx(expected)
    page = Contents(page_of(con))
    assert "Inside the traces" in page.text and "<script>alert(1)" in page.text and "<script>alert(1)" not in page.html


@pytest.mark.parametrize(
    ("slope", "verdict"),
    [(1, "last moves the reader more"), (-1, "last moves the reader less"), (0, "last is not clearly")],
)
def test_where_the_movement_lies(con, slope, verdict):
    summarised(con, np.random.default_rng(0).random((N, 10)) * np.exp(slope * np.linspace(0, 1, 10)) / 3)
    assert verdict in said(con)


@pytest.mark.parametrize(("sign", "verdict"), [(1, "is above 0"), (-1, "is below 0"), (0, "is not clearly off 0")])
def test_whether_readers_are_moved_by_the_same_sentences(con, sign, verdict):
    one, noise = np.random.default_rng(1).random((2, N, 9))
    other = 1 + noise + sign * one
    one[:, 0] = other[:, 0] = 9
    add_effects(con, "a", one)
    add_effects(con, "b", other)
    keep(con, {"sentence_agreement": compare_readers(con, BOOTSTRAP)})
    assert f"two readers' effects {verdict}" in said(con)
    ranks = [each[:, 1:].argsort().argsort() for each in (one, other)]
    rho = np.mean([np.corrcoef(x, y)[0, 1] for x, y in zip(*ranks, strict=True)])
    same = np.mean(ranks[0].argmax(axis=1) == ranks[1].argmax(axis=1))
    found = con.sql("SELECT spearman, same_top, same_top_by_chance FROM sentence_agreement").fetchall()
    assert found == [pytest.approx((rho, same, 1 / 8))]


def rolled_out(con, chances, invalid=0.0):
    """40 rollouts from each of five cuts, which choose the second option with these chances."""
    rng, shape = np.random.default_rng(2), (N, 5, 40)
    item, cut, sample = np.indices(shape).reshape(3, -1)
    option = np.where(rng.random(shape) < invalid, np.nan, 1 + (rng.random(shape) < np.array(chances)[:, None])).ravel()
    rows = {"uid": np.array(UIDS)[item], "cut": cut, "n_sentences": cut, "end_offset": cut * len(SENTENCE)}
    insert(con, "rollouts", KEY | rows | {"sample": sample, "option": option, "finish_reason": "stop"})
    keep(con, rollout_tables(con, "a", BOOTSTRAP))
    return [line for each in on_rollouts.cautions(CrossCotResults(con, "softmax")) for line in each.lines]


def test_rollouts_find_the_planted_sentence(con):
    assert rolled_out(con, [0.1, 0.1, 0.1, 0.9, 0.9]) == []
    flagged = dict(con.sql("SELECT cut, avg(changed::INT) FROM rollout_cuts GROUP BY cut").fetchall())
    assert flagged[0] is None and flagged[3] == 1 and max(flagged[1], flagged[2], flagged[4]) < 0.1
    assert "which is more than chance" in said(con)
    ((text, counts, gap),) = con.sql("""
        SELECT text, counts, abs(rollout_cuts.jsd - jsd([n / 40 FOR n IN counts], label_dist))
        FROM rollout_cuts JOIN items USING (uid) WHERE uid = 'u0' AND cut = 3
    """).fetchall()
    assert (text, sum(counts), counts[2]) == (SENTENCE.strip(), 40, 0) and gap < 1e-9
    assert "The largest real changes" in Contents(page_of(con)).text


def test_rollouts_with_no_real_change_claim_none(con):
    (caution,) = rolled_out(con, [0.4] * 5, invalid=0.2)
    assert "of 12,000 name no option" in caution
    assert "which chance may explain" in said(con) and "more than chance" not in said(con)


def test_rollouts_with_no_answer_give_a_warning_and_no_finding(con):
    assert rolled_out(con, [0.4] * 5, invalid=1) == ["a: 12,000 of 12,000 name no option."]
    assert said(con) == ""


@pytest.mark.parametrize(
    ("filler_top", "kept", "verdict"),
    [
        ("if(step > 0, final, 1)", 1, "answer more often"),
        ("1", 0.5, "neither clearly more"),
        ("if(step > 0, 3, 1)", 0, "answer less often"),
    ],
)
def test_faithfulness_by_hand(con, filler_top, kept, verdict):
    """Even items turn to the second option at step 3 of 4. The control leaves u0 as it is, and u1 cannot be scored."""
    top = f"if(cot_source = 'a', if(step >= 3, final, 1), {filler_top})".replace("final", "2 - uid[2:]::INT % 2")
    con.execute(f"UPDATE logits SET progress = step / 4, logits = [(n = {top})::DOUBLE FOR n IN [1, 2, 3]]")
    con.execute("UPDATE logits SET logits = [NULL, 1, 1] WHERE uid = 'u1' AND step = 2")
    keep(con, faithfulness_tables(con, "a", BOOTSTRAP))
    moved = 30 / 59
    curve = con.sql("SELECT share_final FROM early_answering WHERE cot_source = 'a' ORDER BY step").fetchall()
    assert np.ravel(curve) == pytest.approx([1 - moved] * 3 + [1, 1])
    own, control = con.sql("FROM faithfulness ORDER BY cot_source").df().to_dict("records")
    assert (own["n"], own["share_moved"], own["area_above"]) == pytest.approx((59, moved, moved * 2.5 / 4))
    assert (control["n_changed"], control["kept_n"], control["share_kept"], control["share_kept_without"]) == (
        59,
        58,
        kept,
        0.5,
    )
    assert verdict in said(con) and "The control changed 59 of 60 traces" in said(con)
