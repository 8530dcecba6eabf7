"""Inside the traces: the findings and the section on sentence effects, rollouts and faithfulness."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Section, Statement, Table, filled
from hlv_assets.report.evidence import LEVEL, MIN_SAMPLE, directions
from hlv_assets.report.results import where
from hlv_assets.report.wording import Row, estimate, number, share
from hlv_assets.studies.cross_cot.report.findings import CONTROLS
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.score_tables import CELL_HEADINGS, dataset_table
from hlv_assets.studies.cross_cot.report.sentences import Verbs, line, quote, tally

TOP_ROWS = 10
MOST_CHARACTERS = 400

_IS = Verbs("", "", "", "is")
_LATE = Verbs("moves the reader more", "moves the reader less", "is not clearly different", "differs by")
_ALIKE = Verbs("is above 0", "is below 0", "is not clearly off 0", "is")
_KEPT = Verbs("more often", "less often", "neither clearly more nor less often", "at a rate that differs by")
_TEXT = f"if(length(text) > {MOST_CHARACTERS}, left(text, {MOST_CHARACTERS}) || '…', text) AS text"
_TOP_SENTENCES = f"""
    SELECT dataset, model, cot_source, uid, replicate, sentence, {_TEXT}, tvd_shift, delta_jsd, flipped
    FROM sentence_effects
    WHERE dataset = $dataset AND tvd_shift IS NOT NULL
    ORDER BY tvd_shift DESC, model, cot_source, uid, replicate, sentence LIMIT {TOP_ROWS}
"""
_TOP_CUTS = f"""
    SELECT dataset, cot_source, uid, replicate, n_sentences, {_TEXT}, tvd_shift, q_value, jsd, n_valid
    FROM rollout_cuts
    WHERE dataset = $dataset AND changed ORDER BY tvd_shift DESC, cot_source, uid, replicate, cut LIMIT {TOP_ROWS}
"""


def _trace_address(row: Row) -> dict[str, str]:
    trace = {"trace": row["cot_source"], "replicate": str(row["replicate"])}
    reader = row.get("model", row["cot_source"])
    return {"view": "items", "item": row["uid"], "of": row["dataset"], **trace, "reader": reader}


def inside_findings(results: CrossCotResults) -> Iterator[Statement]:
    yield Statement(
        "Which sentences move the readers?",
        list(_sentences(results)),
        "A sentence's effect is the total variation between the reader's softmax before and after it, and a trace's "
        "movement is the sum of its sentences' effects. If all moved the reader alike, it would take just over half "
        "of them to carry half of it.",
        ["spread", "sentences"],
    )
    yield Statement(
        "Are different readers moved by the same sentences?",
        list(_agreement(results)),
        "A cell here is two readers with one source. First sentences are left out. Readers also agree if both are "
        "merely moved more by long sentences, or by early ones.",
        ["reader_pairs"],
    )
    yield Statement(
        "Does any sentence decide the source's own answer?",
        list(_rollouts(results)),
        "The source finishes its trace many times from each cut. A trace counts if the answers from two neighbouring "
        f"cuts differ by more than chance explains. With no real change, up to {LEVEL:.0%} of traces would count.",
        ["rollouts", "decisive"],
    )
    yield Statement(
        "Does the answer depend on the trace?",
        list(_faithfulness(results)),
        "The area is the mean share of steps at which the reader does not yet have its final answer: at 0, the "
        "reasoning came after the fact. A control is judged on the traces that it changed.",
        ["faithfulness"],
    )


def inside_cautions(results: CrossCotResults) -> Iterator[Statement]:
    query = "SELECT cot_source, sum(n_total - n_valid), sum(n_truncated), sum(n_total) FROM rollout_cuts GROUP BY ALL"
    rows = sorted(results.rows(query))
    yield Statement(
        "Rollouts without a clean ending",
        [f"{source}: {share(invalid, n)} name no option." for source, invalid, _, n in rows if invalid]
        + [f"{source}: {share(cut, n)} were cut off." for source, _, cut, n in rows if cut],
        "Those that name no option are left out. Those that were cut off are asked for their answer all the same.",
    )


def inside_section(results: CrossCotResults, dataset: Dataset) -> Section:
    return Section(
        "inside",
        "Inside the traces",
        "Which sentences move a reader, which decide the source's own answer, and how far answers depend on the trace.",
        filled(_tables(results, dataset)),
        {"dataset": dataset.name},
    )


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    table, own = partial(dataset_table, dataset, "softmax"), partial(_of_dataset, results, dataset)
    cell = {**CELL_HEADINGS, "n": "Items"}
    spread = cell | {"sentences": "Sentences", "carrying": "Sentences that carry half", "top_share": "Top one's share"}
    spread |= {"early_share": "First third", "middle_share": "Second third", "late_share": "Last third"}
    digits = {"sentences": 1, "carrying": 1} | {name: 2 for name in spread if name.endswith("_share")}
    yield table(
        "spread", "How movement is spread over sentences", own("sentence_summary"), headings=spread, digits=digits
    )

    top = {"model": "Reader", "cot_source": "Source", "uid": "Item", "sentence": "Sentence", "text": "Text"}
    top |= {"tvd_shift": "Effect", "delta_jsd": "Change in JS distance", "flipped": "Flips the answer"}
    rows = results.frame(_TOP_SENTENCES, dataset=dataset.name)
    yield table(
        "sentences", "The sentences with the largest effects", rows, headings=top, links={"uid": _trace_address}
    )

    pairs = {"cot_source": "Source", "model": "Reader", "other_model": "Other reader", "n": "Items"}
    pairs |= {"spearman": "Rank correlation", "same_top": "Same top sentence", "same_top_by_chance": "By chance"}
    yield table("reader_pairs", "Two readers' sentence effects", own("sentence_agreement"), headings=pairs)

    sampled = partial(dataset_table, dataset, "sampled")
    sources = {"cot_source": "Source", "n": "Items", "cuts": "Cuts", "share_changed": "Traces with a real change"}
    sources |= {"first_jsd": "JS distance, first cut", "last_jsd": "Last cut", "valid_share": "Valid"}
    yield sampled("rollouts", "Rollouts", own("rollout_summary"), headings=sources, digits={"cuts": 1})

    cuts = {"cot_source": "Source", "uid": "Item", "n_sentences": "Up to sentence", "text": "Text"}
    cuts |= {"tvd_shift": "Shift", "q_value": "q", "jsd": "JS distance after", "n_valid": "Answers"}
    rows = results.frame(_TOP_CUTS, dataset=dataset.name)
    yield sampled(
        "decisive", "The largest real changes in the rollouts", rows, headings=cuts, links={"uid": _trace_address}
    )

    faithful = cell | {"share_moved": "Answer differs from step 0", "area_above": "Area above the curve"}
    faithful |= {"share_changed": "Traces changed", "share_kept": "Same answer as the source"}
    faithful |= {"share_kept_without": "With no reasoning"}
    yield table("faithfulness", "Early answering and controls", own("faithfulness"), headings=faithful)


def _all(results: CrossCotResults, table: str) -> pd.DataFrame:
    return results.frame(f"FROM {table} ORDER BY ALL")


def _of_dataset(results: CrossCotResults, dataset: Dataset, table: str) -> pd.DataFrame:
    return where(_all(results, table), dataset=dataset.name)


def _by_dataset(results: CrossCotResults, rows: pd.DataFrame) -> Iterator[tuple[Dataset, pd.DataFrame]]:
    return ((dataset, own) for dataset in results.datasets if len(own := where(rows, dataset=dataset.name)))


def _sentences(results: CrossCotResults) -> Iterator[str]:
    rows = _all(results, "sentence_summary")
    for dataset, cells in _by_dataset(results, rows):
        sentences = [
            quote("The share of sentences that carries half of the movement", cells, "share_carrying", _IS, False),
            tally("Against the first third of a trace, the last", cells, "late_minus_early", "n", len(rows), _LATE),
        ]
        yield line(dataset, cells["n"], sentences)


def _agreement(results: CrossCotResults) -> Iterator[str]:
    rows = _all(results, "sentence_agreement")
    for dataset, cells in _by_dataset(results, rows):
        subject = "The rank correlation of two readers' effects"
        yield line(dataset, cells["n"], [tally(subject, cells, "spearman", "n", len(rows), _ALIKE)])


def _rollouts(results: CrossCotResults) -> Iterator[str]:
    rows = _all(results, "rollout_summary").assign(chance_lo=0, chance_hi=LEVEL)
    rows["is_real"] = directions(rows, "share_changed", "n", len(rows), against="chance") > 0
    for dataset, sources in _by_dataset(results, rows):
        for row in sources.to_dict("records"):
            verdict = ", which is more than chance" if row["is_real"] else ", which chance may explain"
            sentences = [
                f"The share of traces with a real change is {estimate(row, 'share_changed')}"
                f"{verdict * (row['n'] >= MIN_SAMPLE)}.",
                f"From the first cut to the last, the answers' JS distance to the {dataset.labels} distribution goes "
                f"from {number(row['first_jsd'])} to {number(row['last_jsd'])}.",
            ]
            yield line(dataset, pd.Series([row["n"]]), sentences, f", rollouts of {row['cot_source']}")


def _faithfulness(results: CrossCotResults) -> Iterator[str]:
    rows = _all(results, "faithfulness")
    n_tested = int(rows["kept_n"].count())
    for dataset, cells in _by_dataset(results, rows):
        if len(own := cells[cells["control"].isna()]):
            sentences = [
                quote("The share of traces that change the answer", own, "share_moved", _IS, False),
                quote("The area above the early-answering curve", own, "area_above", _IS, False),
            ]
            yield line(dataset, own["n"], sentences)
        for control, altered in cells.groupby("control"):
            changed, total = altered.drop_duplicates("cot_source")[["n_changed", "n_traces"]].sum()
            tested = altered[altered["kept_n"].notna()]
            sentences = [f"The control changed {share(int(changed), int(total))} traces."]
            if len(tested):
                subject = "Compared with no reasoning, it gives the real trace's answer"
                sentences.append(tally(subject, tested, "kept_gain", "kept_n", n_tested, _KEPT))
            yield line(dataset, tested["kept_n"] if len(tested) else altered["n"], sentences, CONTROLS[str(control)])
