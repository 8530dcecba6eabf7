"""The warning that some traces could not be rewritten."""

from itertools import groupby

from hlv_assets.report.elements import Chapter, Statement
from hlv_assets.report.wording import listed, share
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN

_LEFT_OUT = f"""
    SELECT cot_source, total, finish_reason, count(*)
    FROM (
        SELECT cot_source, finish_reason, count(*) OVER (PARTITION BY cot_source) AS total
        FROM traces JOIN sources USING (cot_source) WHERE kind = 'control'
    )
    WHERE finish_reason IN {NOT_WRITTEN} GROUP BY ALL ORDER BY ALL
"""


def report(results: CrossCotResults) -> Chapter:
    lines = []
    for (source, total), rows in groupby(results.rows(_LEFT_OUT), lambda row: row[:2]):
        counts = {reason.replace("_", " "): n for *_, reason, n in rows}
        left_out, reasons = sum(counts.values()), listed(f"{n:,} {reason}" for reason, n in counts.items())
        verdict = " So it tests nothing." * (left_out == total)
        lines.append(f"{source}: {share(left_out, total)} are left out ({reasons}).{verdict}")
    note = "These are not read, and are no evidence either way. In the table traces, alteration has the editor's reply."
    return Chapter(cautions=[Statement("Traces that could not be altered", lines, note)])
