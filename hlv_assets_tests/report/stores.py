"""Stores for the report's tests: synthetic logits and responses, put through the real analyses."""

import json
from itertools import product

import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.report.page import Page, Part
from hlv_assets.store.sql import connect, literal
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.curves.drift import drift_tables
from hlv_assets.studies.calibration.curves.lock_in import lock_in_tables
from hlv_assets.studies.calibration.stopping.replay import stopping_tables
from hlv_assets.studies.calibration.study import STUDY as CALIBRATION_STUDY
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics, item_metrics
from hlv_assets.studies.cross_cot.items.yardsticks import yardsticks
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.scores.grid import grid_tables
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps
from hlv_assets.studies.cross_cot.study import STUDY as CROSS_COT_STUDY
from hlv_assets_tests.projects import TABLES

BOOTSTRAP = BootstrapConfig(resamples=200)
CALIBRATION = CalibrationConfig(seeds=[1, 2], cabstop={"check_interval": 512})
SENTENCE = "The premise leaves this open. "


def empty_store():
    con = connect()
    for table in TABLES.values():  # Their comments would take ten times as long.
        columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
        con.execute(f"CREATE TABLE {table.name} ({columns})")
    return con


def insert(con, name, rows):
    con.from_df(pd.DataFrame(rows)).create_view("new_rows")
    con.execute(f"INSERT INTO {name} BY NAME FROM new_rows")


def fill(con, found):
    for name, rows in found.items():
        con.register("new_rows", rows)
        con.execute(f"INSERT INTO {name} BY NAME FROM new_rows")
        con.unregister("new_rows")


def add_readings(con, models, dataset="toy", n=40, options=3, steps=10, effect=1.0, controls=(), origin="human"):
    """Each step moves the logits towards the labels, by `effect` times more the later a source is listed."""
    rng = np.random.default_rng(0)
    counts = rng.multinomial(100, rng.dirichlet(np.ones(options), n))
    uids, names = [f"u{i}" for i in range(n)], ["entailment", "neutral", "contradiction"][:options]
    item = {"dataset": dataset, "options": [names] * n, "label_origin": origin, "uid": uids}
    item |= {"label_dist": list(counts / 100), "label_counts": list(counts)}
    insert(con, "items", item | {"prompt": [f"Premise {uid}: a dog runs.\nDoes it play?" for uid in uids]})
    priors = {model: rng.normal(size=(n, options)) for model in models}
    for base, control in product(models, [None, *controls]):
        source = f"{base}:{control}" if control else base
        if not con.execute("FROM sources WHERE cot_source = ?", [source]).fetchall():
            row = [source, "control" if control else "model", control, base if control else None]
            con.execute("INSERT INTO sources VALUES (?, ?, ?, ?, NULL, NULL)", row)
        key = {"dataset": dataset, "cot_source": source, "replicate": 0}
        insert(con, "traces", key | {"uid": uids, "reasoning": SENTENCE * steps, "finish_reason": "stop"})
        con.execute("UPDATE traces SET changed = uid <> 'u0' WHERE cot_source LIKE '%:%'")
        key |= {"uid": np.tile(uids, steps + 1), "step": np.repeat(range(steps + 1), n)}
        key["progress"] = key["step"] / steps
        insert(con, "prefixes", key | {"end_offset": key["step"] * len(SENTENCE)})
        pull = 0 if control == "mismatched" else effect * 12 * ((models.index(base) + 1) / len(models)) ** 2
        for model in models:
            push = pull * counts / 100 + rng.normal(size=(n, options)) / 2
            logits = np.concatenate([10 + priors[model] + push * step / steps for step in range(steps + 1)])
            reading = {"model": model, "logits": list(logits), "option_mass": 0.5, "raw_logits": True, "status": "ok"}
            insert(con, "logits", key | reading)


def score(con):
    """The analyses take one cell at a time, so a view of that cell hides the table `logits` meanwhile."""
    for model, source in con.execute("SELECT DISTINCT model, cot_source FROM logits").fetchall():
        cell = f"model = {literal(model)} AND cot_source = {literal(source)}"
        con.execute(f"CREATE TEMP VIEW logits AS FROM memory.logits WHERE {cell}")
        fill(con, item_metrics(con, "standard"))
        con.execute(f"CREATE TEMP VIEW item_metrics AS FROM memory.item_metrics WHERE {cell}")
        fill(con, cell_metrics(con, BOOTSTRAP) | calibrate_steps(con, 10, BOOTSTRAP))
        con.execute("DROP VIEW temp.logits; DROP VIEW temp.item_metrics")
    fill(con, yardsticks(con, "standard", BOOTSTRAP) | grid_tables(con, BOOTSTRAP))
    return con


def add_responses(con, models, n=42, categories=("algebra", "base_rate", "conditional_prob")):
    """Answers that are right about half the time, and whose confidence climbs with the budget."""
    rng = np.random.default_rng(0)
    ids = [f"q{i}" for i in range(n + 2)]
    kinds = [categories[i % len(categories)] for i in range(n)] + ["easy"] * 2
    questions = {"question_id": ids, "category": kinds, "is_control": [kind == "easy" for kind in kinds]}
    insert(con, "questions", questions | {"question": [f"Is {i} a trap?" for i in ids], "expected_answer": "True"})
    probes = []
    for model, seed, question, at in product(models, CALIBRATION.seeds, ids, CALIBRATION.checkpoints):
        correct, agree = bool(rng.random() < 0.45 + at / 20000), int(rng.integers(6))
        probe = {"model": model, "budget_mode": "forced", "seed": seed, "question_id": question, "checkpoint": at}
        probe |= {"answer": str(correct), "answer_key": str(correct), "correct": correct, "valid": True}
        probe |= {"confidence": round(min(1, rng.uniform(0.3, 0.7) + at / 4000), 2), "token_confidence": rng.random()}
        probe |= {"consistency_confidence": agree / 5, "n_agree": agree, "reasoning_tokens": at, "trace_ended": False}
        probes.append(probe | {"answer_tokens": 3, "confidence_tokens": 2, "sample_tokens": 15})
    insert(con, "checkpoints", probes)
    for budget, tokens in CALIBRATION.budgets.items():
        con.execute(
            """INSERT INTO responses BY NAME
            SELECT
                * EXCLUDE (checkpoint, trace_ended, sampled_answers, n_agree, answer_tokens, confidence_tokens,
                    sample_tokens, answer_probability, entropy, p_true_mass),
                $budget AS budget, checkpoint AS budget_tokens, true AS reached_budget,
                repeat('Let me think. ', checkpoint // 64) AS reasoning
            FROM checkpoints WHERE checkpoint = $tokens""",
            {"budget": budget, "tokens": tokens},
        )
    set_settings(con, "calibration", CALIBRATION.model_dump(mode="json"))


def calibrate(con):
    for analysis in (calibration_tables, drift_tables, lock_in_tables, stopping_tables):
        fill(con, analysis(con, CALIBRATION, BOOTSTRAP))
    return con


def set_settings(con, section, value):
    con.execute("DELETE FROM settings WHERE section = ?", [section])
    con.execute("INSERT INTO settings VALUES (?, ?)", [section, json.dumps(value)])


def draft_of(con):
    """A store that a test may change: a transaction that is never committed."""
    with con.cursor() as draft:
        yield draft.begin()


def chapters(con, mode="linear"):
    return [
        CROSS_COT_STUDY.chapter_of(CrossCotResults(con, mode)),
        CALIBRATION_STUDY.chapter(None, con),
    ]


def sections(con, mode="linear"):
    found = (section for chapter in chapters(con, mode) for section in chapter.sections)
    return [section for section in found if section.elements and section.applies({"probability_mode": mode})]


def page_of(con, mode="linear"):
    return Page([Part("base", con, chapters(con, mode))]).as_file()
