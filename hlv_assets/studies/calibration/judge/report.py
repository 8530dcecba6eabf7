"""The warning that some answers are model-judged."""

from hlv_assets.report.elements import Chapter, Statement
from hlv_assets.report.wording import share
from hlv_assets.studies.calibration.report.results import CalibrationResults

_JUDGED = """
    SELECT model, judge, count(*) FILTER (correct <> correct_by_rules), count(*) - count(correct), count(*)
    FROM judgements GROUP BY ALL ORDER BY ALL
"""


def report(results: CalibrationResults) -> Chapter:
    return Chapter(cautions=list(map(_caution, results.sets)))


def _caution(results: CalibrationResults) -> Statement:
    return Statement(
        results.titled("Unsure answers are model-judged"),
        [
            f"{judge} judged {model}: it overrules the rules on {share(differ, n)} distinct answers"
            + (f", and gave no verdict on {unread:,}." if unread else ".")
            + " It judged its own answers." * (judge == model)
            for model, judge, differ, unread, n in results.rows(_JUDGED)
        ],
        "A judge makes mistakes of its own. Read some rows of the table judgements before you rely on these figures.",
    )
