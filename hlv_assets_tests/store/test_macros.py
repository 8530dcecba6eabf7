"""The metric macros in the published database."""

import pytest

from hlv_assets.execution.tables import publish_now
from hlv_assets_tests.projects import holding


@pytest.mark.parametrize("mode", ["linear", "softmax", "proportional"])
def test_the_macros_give_the_tables_values(built, mode):
    names = ("accuracy", "jsd", "js_divergence", "tvd", "spearman", "kl", "entce", "rank_match")
    by_macro = ", ".join(f"{name}(probabilities(logits.logits, '{mode}'), label_dist)" for name in names)
    rows = built.sql(f"""
        SELECT [{by_macro}], [{", ".join(names)}]
        FROM item_metrics JOIN logits USING (uid, model, cot_source, step) JOIN items USING (uid)
        WHERE probability_mode = '{mode}'
    """)
    assert len(rows) == 36
    for computed, stored in rows:
        assert computed == pytest.approx(stored, abs=1e-9)


def test_a_users_macro_of_the_same_name_is_kept_and_a_dropped_one_comes_back(built):
    edits = "DROP MACRO spearman; CREATE OR REPLACE MACRO jsd(p, q) AS 7"
    with holding(built.folder / "results.duckdb", read_only=False, sql=edits):
        pass
    publish_now(built.project)
    assert built.sql("SELECT jsd([1], [1]), spearman([1, 2, 3], [3, 2, 1]), confidence_bin(0.29, 100)") == [(7, -1, 29)]
