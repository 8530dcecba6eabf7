import pytest

from hlv_assets_tests.report.stores import (
    add_readings,
    add_responses,
    calibrate,
    draft_of,
    empty_store,
    insert,
    page_of,
    score,
)


@pytest.fixture(scope="session")
def both_studies():
    """A 2 x 2 grid on `snli` with a control, and one model's calibration. Tests do not change it."""
    con = empty_store()
    add_readings(con, ["a", "b"], "snli", n=80, steps=3, controls=["mismatched"])
    add_responses(con, ["a"])
    return calibrate(score(con))


@pytest.fixture
def store(both_studies):
    yield from draft_of(both_studies)


@pytest.fixture(scope="session")
def awkward():
    """Names and texts that are markup in HTML, mathtext, LaTeX, CSV or a path, on model-labelled two-option items."""
    con = empty_store()
    models = [r"$\bad{$ & _x", "=</script><script>alert(1)</script>"]
    add_readings(con, models, "../$a^$ <b>数", n=6, options=2, steps=2, origin="model")
    con.execute("UPDATE traces SET reasoning = '<!--<script>😀 x</script><img src=x onerror=alert(2)> $1 &amp;'")
    con.execute("UPDATE prefixes SET end_offset = [0, 14, 61][step + 1]")
    con.execute("UPDATE items SET prompt = '</pre><script>alert(3)</script>', options = ['<i>yes</i>', 'no']")
    add_responses(con, models[:1], n=4, categories=["<script>$\\x$\x07"])
    insert(con, "models", [{"model": models[1], "role": "reader", "settings": '{"system": "<script>alert(4)"}'}])
    return calibrate(score(con))


@pytest.fixture(scope="session")
def awkward_page(awkward):
    return page_of(awkward)
