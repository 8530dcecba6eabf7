"""The projects that the browser tests look at. Both have markup in their texts."""

import json

from hlv_assets.store.sql import literal
from hlv_assets_tests.projects import CALIBRATION, SMOL_135M, TABLES, Lab
from hlv_assets_tests.report import stores

MARKUP = "</script><img src=x onerror=alert(1)> <i>😀</i> &amp;"
ALIASES = ["qwen", "r1-llama", "r1-qwen", "olmo", "glm", "seed", "gpt"]
TOPICS = ["a dog that runs", "a cat that sleeps", "two birds", MARKUP]


def real_run(folder, checkpoints):
    """SmolLM2-135M and a tiny model on two datasets, with sentence effects, a variant and calibration."""
    lab = Lab(folder, checkpoints | {"smol": SMOL_135M}, models=["smol", "a"])
    items = [
        {"id": f"u{n}", "question": f"Is it alive? {text}", "options": ["yes", "no", "maybe"], "label_counts": counts}
        for n, (text, counts) in enumerate(zip(TOPICS, ([9, 1, 0], [2, 5, 3], [1, 2, 7], [4, 3, 3]), strict=True))
    ]
    (folder / "mine.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    questions = {"per_category": 1, "categories": ["anchor", "scaling", "counting"]}
    calibration = {"models": ["smol"], "questions": questions, "answer_tokens": 12, "confidence_tokens": 6}
    lab.set(
        datasets={"demo": {"limit": 1}, "mine": {"path": "mine.jsonl"}},
        cross_cot={"sentences": {}, "probability_mode": "linear"},  # As in the other project.
        calibration=CALIBRATION | calibration | {"overconfidence_threshold": 0.01},
        variants={"three_steps": {"cross_cot": {"num_chunks": 3, "readers": ["a"]}}},
    )
    lab.build(*Lab.ASSETS, "report")


def seven_by_seven(folder):
    """Seven models read each other on `mine`, and two on `demo`. One cell has sentence effects."""
    con = stores.empty_store()
    stores.add_readings(con, ALIASES, "mine", n=32)
    stores.add_readings(con, ALIASES[:2], "demo", n=3, steps=2)
    stores.add_responses(con, ALIASES[:2], n=12)
    con.execute(
        "UPDATE items SET prompt = 'Is it alive? ' || $1[uid[2:]::INTEGER + 1] WHERE uid[2:]::INTEGER < 4", [TOPICS]
    )
    con.execute("UPDATE traces SET reasoning = $1 || reasoning || repeat(' It goes on.', 400) || $1", [MARKUP])
    con.execute("UPDATE questions SET question = question || $1", [MARKUP])
    con.execute("UPDATE responses SET reasoning = $1 || reasoning WHERE budget_tokens > 0", [MARKUP])
    stores.calibrate(stores.score(con))
    con.execute("""
        INSERT INTO sentence_effects BY NAME
        SELECT
            dataset, uid, model, cot_source, replicate, step AS sentence,
            if(step = 10, length(reasoning), 37 * step) AS end_offset,
            lag(probabilities) OVER w AS probabilities_before, probabilities, jsd - lag(jsd) OVER w AS delta_jsd,
            list_sum([abs(p[1] - p[2]) FOR p IN list_zip(probabilities_before, probabilities)]) / 2 AS tvd_shift,
            top_option <> lag(top_option) OVER w AS flipped, 'A sentence.' AS text
        FROM item_metrics JOIN traces USING (dataset, uid, cot_source, replicate)
        WHERE dataset = 'mine' AND probability_mode = 'softmax' AND model = 'qwen' AND cot_source = 'qwen'
        WINDOW w AS (PARTITION BY uid ORDER BY step) QUALIFY step > 0
    """)
    folder.mkdir()
    (folder / "report.html").write_text(stores.page_of(con), encoding="utf-8")
    for name in TABLES:
        con.execute(f"COPY {name} TO {literal(str(folder / f'{name}.parquet'))}")
