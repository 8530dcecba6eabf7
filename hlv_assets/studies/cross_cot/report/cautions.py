"""The warnings: what a reader must know before trusting the numbers."""

from collections.abc import Iterator
from itertools import product

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import counted, listed, share
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.one_letter import ADVICE
from hlv_assets.studies.cross_cot.config import OLD_REDACTION
from hlv_assets.studies.cross_cot.logits.option_mass import DRIFT_ADVICE, DRIFTING_CELLS, LOW_OPTION_MASS
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, at_last_step, with_traces
from hlv_assets.studies.cross_cot.text.prefixes import FEW_UNITS
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN

MOST_DRIFTING_CELLS = 10

_ONE_LETTER = """
    SELECT dataset, model, letter, min(least), min(n), steps, list(cot_source ORDER BY cot_source)
    FROM (
        SELECT
            dataset, model, cot_source, commonest_letter AS letter,
            floor(100 * min(commonest_share)) / 100 AS least, min(n) AS n, list(step ORDER BY step) AS steps
        FROM metrics WHERE one_letter AND probability_mode = 'softmax' GROUP BY ALL
    )
    GROUP BY dataset, model, letter, steps ORDER BY ALL
"""
_TRACES = f"""
    SELECT
        cot_source, count(*) FILTER (truncated), count(*) FILTER (finish_reason IN {NOT_WRITTEN}), count(*)
    FROM traces WHERE cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
    GROUP BY ALL ORDER BY ALL
"""
_READINGS = """
    SELECT
        model, count(*), count(*) FILTER (option_mass < $low),
        count(*) FILTER (status = 'too_long'), count(*) FILTER (status = 'unknown_option')
    FROM logits GROUP BY ALL ORDER BY ALL
"""
_NO_SCORE = """
    SELECT dataset, count(*) FILTER (n_excluded > 0), count(*), max(n_excluded)
    FROM (
        SELECT dataset, model, cot_source, max(n_excluded) AS n_excluded FROM metrics
        WHERE probability_mode = $mode AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
        GROUP BY ALL
    )
    GROUP BY dataset HAVING max(n_excluded) > 0 ORDER BY dataset
"""
_OTHER_PROMPTS = """
    SELECT model || ' × ' || cot_source, 'readings', count(*) FILTER (other_prompt), count(*) FROM logits GROUP BY ALL
    UNION ALL
    SELECT cot_source, 'traces', count(*) FILTER (other_prompt), count(*)
    FROM traces WHERE cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control') GROUP BY ALL
    ORDER BY ALL
"""


def cautions(results: CrossCotResults) -> list[Statement]:
    first = [_one_letter(results), _old_redaction(results)]
    return [*first, *_traces(results), *_readings(results), _other_prompts(results), *_grid(results)]


def _one_letter(results: CrossCotResults) -> Statement:
    lines = [
        f"{dataset}: {model} gives {letter} to {least:.0%}{' or more' * (least < 1)} of {counted(n, 'item')}, at "
        f"{'step' if len(steps) == 1 else 'steps'} {listed(map(str, steps), most=11)}, with {listed(sources)}."
        for dataset, model, letter, least, n, steps, sources in results.rows(_ONE_LETTER)
    ]
    return Statement("Readers that give one letter", lines, ADVICE)


def _old_redaction(results: CrossCotResults) -> Statement:
    sources = results.rows("SELECT cot_source FROM sources WHERE redaction = 1 ORDER BY ALL")
    return Statement(
        "A redaction that leaks", [f"{listed(name for (name,) in sources)}."] if sources else [], OLD_REDACTION
    )


def _traces(results: CrossCotResults) -> Iterator[Statement]:
    rows = results.rows(_TRACES)
    yield Statement(
        "Truncated traces",
        [f"{source}: {share(cut, n)} traces were cut off." for source, cut, _, n in rows if cut],
        "They are read as they are, so their last step is not the end of the reasoning. Raise max_new_tokens.",
    )
    yield Statement(
        "Traces that could not be written",
        [f"{source}: {share(long, n)} prompts were too long or refused." for source, _, long, n in rows if long],
        "They are not read, and enter no score.",
    )
    short = results.rows(sql.text("prefixes.enough_units.sql"))
    yield Statement("Traces with fewer units than steps", [detail for *_, detail in short], FEW_UNITS.replace("`", ""))


def _readings(results: CrossCotResults) -> Iterator[Statement]:
    rows = results.rows(_READINGS, low=LOW_OPTION_MASS)
    yield Statement(
        "Low option mass",
        [f"{model}: {share(low, n)} readings." for model, n, low, _, _ in rows if low],
        f"The options got under {LOW_OPTION_MASS:.0%} of the next-token probability, so their logits mean little. "
        "Check the cue and the option tokens with hlv inspect.",
    )
    yield _drift(results)
    lines = [f"{model}: {share(long, n)} readings did not fit its context." for model, n, _, long, _ in rows if long]
    lines += [f"{model}: the server left an option out of {share(k, n)} readings." for model, n, _, _, k in rows if k]
    lines += [
        f"{dataset}: in {share(cells, n)} cells, up to {most:,} of the items have no {results.mode} score at some step."
        for dataset, cells, n, most in results.rows(_NO_SCORE, mode=results.mode)
    ]
    note = (
        "They are left out and never filled in, so cells may rest on different items. Paired figures use common ones."
    )
    if results.mode == "proportional":
        note += " The proportional mode also needs raw logits that are all positive."
    yield Statement("Unscorable readings", lines, note)


def _drift(results: CrossCotResults) -> Statement:
    lines = [detail for *_, detail in results.rows(DRIFTING_CELLS)]
    if (more := len(lines) - MOST_DRIFTING_CELLS) > 0:
        lines[MOST_DRIFTING_CELLS:] = [f"It drifts less in {counted(more, 'other cell')}."]
    return Statement("Option mass that drifts across steps", lines, DRIFT_ADVICE)


def _other_prompts(results: CrossCotResults) -> Statement:
    return Statement(
        "Imports under another prompt",
        [f"{name}: {share(k, n)} {what}." for name, what, k, n in results.rows(_OTHER_PROMPTS) if k],
        "Their InputQ is not the project's prompt. Cells that were read under different prompts never share an "
        "ANOVA. Elsewhere, a difference between them may be the prompt's.",
    )


def _grid(results: CrossCotResults) -> Iterator[Statement]:
    config = results.settings.get("cross_cot") or {}
    readers = {*with_traces(results.metrics)["model"], *(config.get("readers") or ())}
    readers |= {model for (model,) in results.rows("SELECT model FROM models WHERE role = 'reader'")}
    written = results.rows(
        "SELECT DISTINCT dataset, cot_source FROM traces JOIN sources USING (cot_source) WHERE kind <> 'control'"
    )
    lines = []
    for dataset in results.datasets:
        scored = with_traces(where(results.metrics, dataset=dataset.name))
        sources = {*scored["cot_source"], *(config.get("sources") or ())}
        grid = list(product(sorted(readers), sorted(sources | {s for name, s in written if name == dataset.name})))
        if missing := sorted(set(grid) - set(zip(scored["model"], scored["cot_source"], strict=True))):
            names = listed((f"{model} × {source}" for model, source in missing), most=5)
            lines.append(f"{dataset.name}: {share(len(missing), len(grid))} cells have no score ({names}).")
    yield Statement("Missing cells", lines, "Cells are named reader × source. hlv status shows what is left to run.")

    lines = []
    for row in at_last_step(results.anova).drop_duplicates("dataset").fillna({"unbalanced": False}).to_dict("records"):
        problems = {
            "the grid is unbalanced": row["unbalanced"],
            f"{share(row['n_excluded'], row['n'] + row['n_excluded'])} items are left out": row["n_excluded"],
            f"it leaves out {row['n_cells_excluded']} of the cells": row["n_cells_excluded"],
        }
        if any(problems.values()):
            lines.append(f"{row['dataset']}: {listed(text for text, found in problems.items() if found)}.")
    note = "It uses the items that all of its cells have scored. On an unbalanced grid the shares depend on the gaps."
    yield Statement("Incomplete ANOVA", lines, note)
