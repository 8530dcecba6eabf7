"""`hlv import --responses`: checks rows against the project and its earlier imports, and stores them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from hlv_assets.errors import HlvError
from hlv_assets.files.outputs import as_name
from hlv_assets.hashing import fingerprint
from hlv_assets.store.imports import ImportFile
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.budgets import EFFORTS, IMPORTED
from hlv_assets.studies.calibration.config import CalibrationSettings
from hlv_assets.studies.calibration.imports.store import SCHEMA, SUFFIX, ImportedResponses, Slot
from hlv_assets.studies.calibration.questions.load import asked_questions
from hlv_assets.work.workspace import Workspace

_ANSWERED = ("answer", "correct", "unsure", "confidence", "keys", "reasoning", "reasoning_tokens", "budget_tokens")


def import_responses(
    project: Workspace, rows: Sequence[Row], origin: str, *, question_set: str | None, replace: bool
) -> Counter[tuple[str, str]]:
    """Store all the rows or none. Returns how many were new, by model and set of questions."""
    assert isinstance(project.config, CalibrationSettings) and project.config.calibration
    with project.tables_lock():
        earlier = ImportedResponses(project.layout, asked_questions(project.config.calibration, project.layout))
        _name_sets(rows, question_set, earlier)
        seen: dict[tuple[str, Slot], Row] = {}
        new: Counter[tuple[str, str]] = Counter()
        for row in rows:
            model, where, slot = row["model"], row["where"], earlier.slot_of(row)
            if model in project.config.aliases:
                raise HlvError(
                    f"'{model}' is a model in hlv.yaml, whose results are computed. Give another with --model."
                )
            if (first := seen.setdefault((model, slot), row)) is not row:
                raise HlvError(
                    f"{where}: {model} also answers this question at {first['where']}. Remove one, or tell them "
                    "apart by `question_id`, `model`, `budget` or `seed`."
                )
            row["digest"] = fingerprint([row[name] for name in _ANSWERED])
            before = earlier.slots.get(model, {}).get(slot)
            if before and before["digest"] != row["digest"] and not replace:
                raise HlvError(f"{where}: another response came with an earlier import. Use --replace, or a new name.")
            new[model, row["question_set"]] += not before or before["digest"] != row["digest"]
        kept = (row for model, own in earlier.slots.items() for slot, row in own.items() if (model, slot) not in seen)
        _check_budgets([*kept, *rows])
        if new := +new:
            ImportFile.write(project.layout, rows, SCHEMA, origin, replaces=replace).keep(project.layout, SUFFIX)
    return new


def _name_sets(rows: Sequence[Row], given: str | None, earlier: ImportedResponses) -> None:
    """Unless a name is given, rows join the set that has most of their questions, whose models they can then meet."""
    by_name = defaultdict(list)
    for row in rows:
        by_name[row["question_set"]].append(row)
    for name, own in by_name.items():
        stems = {row["stem"] for row in own}
        having = Counter(other for other, stem in earlier.questions.by_stem if stem in stems)
        sizes = Counter(other for other, _ in earlier.questions.by_stem)
        likeliest = (other for other, n in having.most_common() if 2 * n > min(len(stems), sizes[other]))
        chosen = given or next(likeliest, None) or as_name(name or "") or IMPORTED
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", chosen) or chosen == "controls":
            raise HlvError(f"--dataset: '{chosen}' cannot name a set. Use letters, digits, '.', '_' and '-'.")
        for row in own:
            row["question_set"] = chosen


def _check_budgets(rows: Iterable[Row]) -> None:
    """The shape of a curve rests on the order of its budgets, so that has to be known."""
    sizes: dict[tuple[str, str], dict[str, int | None]] = defaultdict(dict)
    for row in rows:
        own = sizes[row["model"], row["question_set"]]
        if own.setdefault(row["budget"], row["budget_tokens"]) != row["budget_tokens"]:
            raise HlvError(f"{row['where']}: the budget '{row['budget']}' has other `budget_tokens` elsewhere.")
    for (model, _), own in sizes.items():
        if None in own.values() and len(own) > 1:
            ranks = {EFFORTS.get(name.lower()) for name in own}
            if None in ranks or len(ranks) < len(own) or any(size is not None for size in own.values()):
                raise HlvError(
                    f"The budgets of {model} ({', '.join(own)}) do not show their order. Give each its size in a field "
                    f"`budget_tokens`, or name them all from {', '.join(EFFORTS)}."
                )


def response_conflicts(ours: ImportedResponses, theirs: ImportedResponses, aliases: Collection[str]) -> Iterator[str]:
    """Where another project's imports contradict ours. `aliases` are those of the models of both."""
    for name in sorted({*ours.slots, *theirs.slots} & set(aliases)):
        yield f"'{name}' is a model in one project, and imported data in the other. Give the model another alias."
    for model, rows in theirs.slots.items():
        own = ours.slots.get(model, {})
        if n := sum(own.get(ours.slot_of(row), row)["digest"] != row["digest"] for row in rows.values()):
            yield f"{n:,} imported response(s) of {model} differ between the projects. Undo one import, and rename it."
