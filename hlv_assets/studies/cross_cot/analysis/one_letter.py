"""Readers that give the same letter to nearly every item. Their scores describe a constant, not a judgement."""

from contextlib import suppress

import duckdb

LEAST_SHARE = 0.95
MOST_IN_LABELS = 0.9
"""Where one letter is the labels' top option more often than this, a good reader gives it throughout."""

ADVICE = "Their scores describe a constant answer. Check the prompt and the cue with hlv inspect."

COMMONEST_LETTERS = f"""
    WITH cells AS (
        SELECT
            dataset, model, cot_source, step, count(DISTINCT uid) AS n, count(*) AS n_readings,
            max(n_options) AS n_options, histogram(human_top_option) AS of_labels
        FROM top_options GROUP BY ALL
    ),
    tallies AS (
        SELECT dataset, model, cot_source, step, top_option, count(*) AS times
        FROM top_options GROUP BY dataset, model, cot_source, step, top_option
        QUALIFY row_number() OVER (PARTITION BY dataset, model, cot_source, step ORDER BY times DESC, top_option) = 1
    )
    SELECT
        dataset, model, cot_source, step,
        chr(64 + top_option::INTEGER) AS commonest_letter,
        times / n_readings AS commonest_share,
        commonest_share >= {LEAST_SHARE}
            AND coalesce(of_labels[top_option], 0) / n_readings <= {MOST_IN_LABELS}
            -- In fewer items, even random answers are all alike too often.
            AND pow(n_options, 1 - n) < 0.05 AS one_letter
    FROM tallies JOIN cells USING (dataset, model, cot_source, step)
"""
"""A row per dataset, cell and step, from the readings in a view `top_options`."""


def one_letter_notice(con: duckdb.DuckDBPyConnection, table: str = "metrics") -> str | None:
    """A warning for any output of scores. A database from before the column `one_letter` gives none."""
    query = f"SELECT DISTINCT model, commonest_letter, dataset FROM {table} WHERE one_letter ORDER BY ALL"
    with suppress(duckdb.CatalogException, duckdb.BinderException):
        if rows := con.execute(query).fetchall():
            cases = "; ".join(f"{model or 'the reader'} gives {letter} on {dataset}" for model, letter, dataset in rows)
            return f"Some cells have one letter for nearly every item, at some or all steps: {cases}. {ADVICE}"
    return None
