import pandas as pd
import pytest
from numpy.testing import assert_allclose

from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.scores.file_anova import anova_of_file

HEADER = "model,cot_source,jsd"
GRID = ["a,x,0.1", "a,y,0.2", "b,x,0.4", "b,y,0.7"]
SUMS = [0.16, 0.04, 0.01]


@pytest.fixture
def anova(tmp_path):
    def of(*lines, columns=("jsd", "model", "cot_source"), encoding="utf-8"):
        path = tmp_path / "cells.csv"
        path.write_text("\n".join(lines), encoding=encoding)
        return anova_of_file(path, *columns)

    return of


@pytest.mark.parametrize("score", ["accuracy", "jsd", "spearman"])
def test_tables_equal_those_of_the_released_code(shared, score):
    expected = pd.read_csv(shared / "expected/anova.csv").query("score == @score").drop(columns="score")
    found = anova_of_file(shared / "data/published/cross_cot_cells.csv", score, "model", "cot_source")
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False, rtol=1e-8, atol=0)


def test_a_column_that_does_not_vary_is_not_named(anova, caplog):
    found = anova(f"dataset,{HEADER}", *(f"snli,{row}" for row in GRID))
    assert list(found) == ["factor", "sum_sq", "df", "F", "PR(>F)", "contribution_pct"]
    assert_allclose(found["sum_sq"], SUMS)
    assert [message.partition(".")[0] for message in caplog.messages] == [
        "Cell means cannot show how much of a share is item noise"
    ]


def test_steps_and_modes_are_analysed_apart(anova):
    rows = [f"{step},{mode},{row}" for step in ("last", 10, 2) for mode in ("linear", "softmax") for row in GRID]
    found = anova(f"step,probability_mode,{HEADER}", *rows)
    assert list(found)[:3] == ["step", "probability_mode", "factor"]
    assert found["step"].unique().tolist() == [2, 10, "last"]
    assert_allclose(found["sum_sq"], SUMS * 6)


def test_a_spreadsheet_export_gives_the_same_table(anova):
    rows = [row.replace(",", ";").replace(".", ",") for row in GRID]
    found = anova("Results;;", " Reader ;COT;JSD", *rows, columns=("jsd", "reader", "cot"), encoding="utf-16")
    assert_allclose(found["sum_sq"], SUMS)


def test_a_blank_score_is_a_missing_cell_and_the_grid_is_flagged(anova, caplog):
    found = anova(HEADER, *GRID, "a,z,0.3", "b,z,0.2", "c,x,0.5", "c,y,0.9", "c,z,")
    assert found["df"].tolist() == [2, 2, 3]
    assert "cells.csv:10" in caplog.text
    assert "unbalanced" in caplog.text


def test_an_accent_is_the_same_name_in_either_unicode_form(anova):
    assert_allclose(anova(HEADER, "\u00e9,x,0.1", "e\u0301,y,0.2", *GRID[2:])["sum_sq"], SUMS)


@pytest.mark.parametrize("control", ["z:redacted", "x:first_half", "y:hint-key"])
def test_controls_stay_out(anova, caplog, control):
    assert_allclose(anova(HEADER, *GRID, f"a,{control},0.9", f"b,{control},0.1")["sum_sq"], SUMS)
    assert control in caplog.text


def test_a_colon_alone_makes_no_control(anova):
    assert anova(HEADER, *GRID, "a,llama:8b,0.9", "b,llama:8b,0.1")["df"].tolist() == [1, 2, 2]


@pytest.mark.parametrize("rows", [GRID[:3], [*GRID[:3], "b,y,0.5"]], ids=["no freedom", "exactly additive"])
def test_without_a_residual_there_are_shares_but_no_tests(anova, rows):
    found = anova(HEADER, *rows)
    assert found["contribution_pct"].tolist() == pytest.approx([90, 10, 0])
    assert found[["F", "PR(>F)"]].isna().all(axis=None)


def test_equal_scores_have_no_contributions(anova, caplog):
    assert anova(HEADER, "a,x,0.3", "a,y,0.3", "b,x,0.3", "b,y,0.3")["contribution_pct"].isna().all()
    assert "all scores are equal" in caplog.text


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, *GRID, "a,y,0.3"], r"cells.csv:6: model 'a' with source 'y' is also at .*cells.csv:3"),
        ([HEADER, *GRID[:3], "B,y,0.7"], r"cells.csv:5: field 'model' is 'B' here, but 'b' at .*cells.csv:4"),
        ([HEADER, *GRID[:2]], "model has a single level, 'a'"),
        ([HEADER, GRID[0], GRID[3]], "disconnected"),
        ([f"dataset,{HEADER}", *(f"d,{row}" for row in GRID), "e,a,x,0.1"], "dataset e: model has a single level"),
        ([f"dataset,{HEADER}", *(f"d,{row}" for row in GRID), ",c,x,0.1"], "cells.csv:6: field 'dataset' is empty"),
        ([HEADER, *GRID[:3], "b,y,high"], "cells.csv:5: field 'jsd'"),
        (["model,cot_source,tvd", *GRID], "no field 'jsd'"),
        ([HEADER, "a,x:redacted,0.1"], "only controls"),
    ],
)
def test_bad_grids_are_refused_by_name(anova, lines, message):
    with pytest.raises(HlvError, match=message):
        anova(*lines)


def test_the_three_columns_must_differ(anova):
    with pytest.raises(HlvError, match="three different columns"):
        anova(HEADER, *GRID, columns=("jsd", "model", "model"))
