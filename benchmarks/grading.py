"""How often the grader agrees with published verdicts on real replies, beside its peers.

The folder holds JSONL files with `expected_answer`, `answer` and `published_correct`.
"""

import argparse
import logging
import re
import string
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

from math_verify import parse, verify

from hlv_assets import load_model
from hlv_assets.files.records import read_records
from hlv_assets.studies.calibration.answers.grading import grade, is_correct, is_in_doubt
from hlv_assets.studies.calibration.judge.work import Case, JudgeConfig, judge, read_verdict


def math_verify(expected: str, reply: str) -> bool:
    return bool(verify(parse(f"${expected}$"), parse(reply)))


def substring(expected: str, reply: str) -> bool:
    """The usual lexical match of open questions: without case, punctuation or articles."""

    def normal(text: str) -> str:
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", bare).split())

    return normal(expected) in normal(reply)


GRADERS: dict[str, Callable[[str, str], bool]] = {
    "hlv-assets": is_correct,
    "math-verify": math_verify,
    "substring": substring,
}


def judged(checkpoint: str, rows: list[dict[str, Any]]) -> list[bool]:
    """The grades with a judge, as the study gives them: the rules' stand where they are sure, or it is unclear."""
    cases = [Case(row["question"], row["expected_answer"], row["answer"]) for row in rows]
    asked = {case for case in cases if is_in_doubt([case.expected], case.answer)}
    model, config = load_model(checkpoint).for_tokens("judge here"), JudgeConfig.model_validate(checkpoint)
    done = model.engine.run(judge(model, config, case) for case in sorted(asked))
    verdicts = {row["key"]: read_verdict(row["reply"]) for each in done for row in each.rows}
    return [is_correct(*case[1:]) if verdicts.get(case.key) is None else bool(verdicts[case.key]) for case in cases]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.grading", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--judge", metavar="CHECKPOINT", help="also grade with this judge, where rows have a `question`"
    )
    parser.add_argument("--limit", type=int, help="take each file's first rows")
    args = parser.parse_args()
    logging.getLogger("math_verify").setLevel(logging.ERROR)
    print("| Replies | Grader | Agreement | Wrongly passed | Wrongly failed | Seconds |\n|---|---|---|---|---|---|")
    for path in sorted(args.folder.glob("*.jsonl")):
        rows = [record.values for record in read_records(path)][: args.limit]
        for name in (*GRADERS, *([args.judge] if args.judge and "question" in rows[0] else [])):
            start, rule = perf_counter(), GRADERS.get(name)
            grades = [rule(row["expected_answer"], row["answer"]) for row in rows] if rule else judged(name, rows)
            pairs = list(zip(grades, (row["published_correct"] for row in rows), strict=True))
            passed, failed = pairs.count((True, False)), pairs.count((False, True))
            figures = f"{1 - (passed + failed) / len(rows):.1%} | {passed} | {failed} | {perf_counter() - start:.1f}"
            print(f"| {path.stem}, {len(rows):,} | {name} | {figures} |", flush=True)
        ours = [(grade([row["expected_answer"]], row["answer"]), row["published_correct"]) for row in rows]
        sure = [(each.correct, published) for each, published in ours if not each.unsure]
        passed, failed = sure.count((True, False)), sure.count((False, True))
        figures = f"{1 - (passed + failed) / max(len(sure), 1):.1%} | {passed} | {failed} |"
        print(f"| {path.stem}, {len(sure):,} ({len(sure) / len(rows):.1%}) | hlv-assets where sure | {figures} |")


if __name__ == "__main__":
    main()
