from hlv_assets.pipeline.building import views
from hlv_assets.pipeline.checks import checks
from hlv_assets_tests.projects import CALIBRATION

# For each check, a table's sound rows and a way to spoil them.
CASES = {
    "traces_complete": ("traces", "FROM t", "FROM t LIMIT 5"),
    "traces_unique": ("traces", "FROM t", "FROM t UNION ALL (FROM t LIMIT 1)"),
    "traces_finished": ("traces", *(f"SELECT * REPLACE ('{x}' AS finish_reason) FROM t" for x in ("stop", "length"))),
    "logits_complete": ("logits", "FROM t", "FROM t WHERE model = 'a' OR cot_source = 'a'"),
    "logits_unique": ("logits", "FROM t", "FROM t UNION ALL (FROM t LIMIT 1)"),
    "logits_option_mass": ("logits", *(f"SELECT * REPLACE ({x} AS option_mass) FROM t" for x in (0.5, 0.001))),
    "responses_valid": ("responses", *(f"SELECT * REPLACE ({x} AS valid) FROM t" for x in ("true", "false"))),
    "responses_unique": ("responses", "FROM t", "FROM t UNION ALL (FROM t LIMIT 1)"),
}


def test_each_check_passes_on_sound_rows_and_finds_its_fault(lab, loads, subtests):
    lab.set(calibration=CALIBRATION)
    lab.build()
    for check in checks():
        table, *versions = CASES[f"{check.asset}_{check.name}"]
        with subtests.test(f"{check.asset}_{check.name}"), views(lab.plan, lab.plan.parts()) as con:
            con.execute(f"CREATE TABLE t AS FROM {table}")
            for rows, faulty in zip(versions, (False, True), strict=True):
                con.execute(f"CREATE OR REPLACE TEMP VIEW {table} AS {rows}")
                assert bool(con.sql(check.query).fetchall()) == faulty
