"""Which of another project's imports are new to this one, and where the two contradict each other."""

import math
from collections.abc import Collection, Iterator

from hlv_assets.store.imports import ImportFile
from hlv_assets.studies.cross_cot.imports.store import LABEL_TOLERANCE, Imports


def new_imports(ours: Imports, theirs: Imports) -> list[ImportFile]:
    """Their files that we lack. None, if we have all of their records from others."""
    has_all = all(slots.keys() <= ours.rows.get(names, {}).keys() for names, slots in theirs.rows.items())
    known = {file.checksum for file in ours.files}
    return [] if has_all else [file for file in theirs.files if file.checksum not in known]


def import_conflicts(ours: Imports, theirs: Imports, aliases: Collection[str]) -> Iterator[str]:
    """`aliases` are those of the models of both projects."""
    for name in sorted({name for pair in (*ours.rows, *theirs.rows) for name in pair if name} & set(aliases)):
        yield f"'{name}' is a model in one project, and imported data in the other. Give the model another alias."
    for (model, source), slots in theirs.rows.items():
        own = ours.rows.get((model, source), {})
        if differing := [s for s in slots if s in own and ours.digests[own[s]] != theirs.digests[slots[s]]]:
            what = f"logits of {model} on '{source}'" if model else f"traces of '{source}'"
            yield (
                f"The imported {what} differ between the projects for {len(differing):,} item(s), such as "
                f"'{differing[0][1]}' of {differing[0][0]}. Undo one import, and import it under another name."
            )
    for dataset in ours.items.keys() & theirs.items.keys():
        labels = {item.uid: item.label_dist for item in ours.items[dataset]}
        if others := [
            i.uid for i in theirs.items[dataset] if not _agree(labels.get(i.uid, i.label_dist), i.label_dist)
        ]:
            yield f"The imported item '{others[0]}' of {dataset} has other labels in each project. Undo one import."


def _agree(ours: Collection[float], theirs: Collection[float]) -> bool:
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(math.isclose(a, b, abs_tol=LABEL_TOLERANCE) for a, b in pairs)
