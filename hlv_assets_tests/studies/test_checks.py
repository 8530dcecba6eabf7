from hlv_assets.execution.tables import study_views
from hlv_assets.studies.listed import STUDIES


def replaced(column, *values):
    return [f"SELECT * REPLACE ({value} AS {column}) FROM t" for value in values]


# For each check, a table, its sound rows, and ways to spoil them.
TWICE = "FROM t UNION ALL (FROM t LIMIT 1)"
CASES = {
    "traces.complete": ("traces", "FROM t", "FROM t LIMIT 5", "FROM t WHERE cot_source = 'a'", "FROM t LIMIT 0"),
    "traces.unique": ("traces", "FROM t", TWICE),
    "traces.finished": ("traces", *replaced("truncated", "false", "true")),
    "prefixes.enough_units": ("prefixes", *replaced("n_units", "step", "least(step, 1)")),
    "logits.complete": ("logits", "FROM t", "FROM t LIMIT 35", "FROM t WHERE model = 'a'", "FROM t LIMIT 0"),
    "logits.unique": ("logits", "FROM t", TWICE),
    "logits.option_mass": ("logits", *replaced("option_mass", 0.5, 0.001)),
    "logits.steady_mass": ("logits", *replaced("option_mass", "0.9 - 0.04 * step", "0.9 - 0.06 * step", "step / 4")),
    "logits.same_prompt": (
        "logits",
        *replaced("other_prompt", "false", "true"),
        *replaced("status", "'other_options'"),
    ),
    "metrics.varied": ("metrics", *replaced("one_letter", "false", "true")),
    "responses.complete": ("responses", "FROM t", "FROM t OFFSET 1", "FROM t LIMIT 0"),
    "responses.valid": ("responses", *replaced("valid", "true", "false")),
    "responses.unique": ("responses", "FROM t", TWICE),
}


def test_each_check_passes_on_sound_rows_and_finds_its_faults(finished, subtests):
    plan = finished.plan
    for study, check in ((each, check) for each in STUDIES for check in each.checks):
        table, sound, *spoilt = CASES[name := f"{check.asset}.{check.name}"]
        with subtests.test(name), study_views(plan, plan.studies[study.name]) as con:
            con.execute(f"CREATE TABLE t AS FROM {table}")
            for rows in (sound, *spoilt):
                con.execute(f"CREATE OR REPLACE TEMP VIEW {table} AS {rows}")
                assert bool(con.sql(check.query).fetchall()) == (rows != sound), rows
