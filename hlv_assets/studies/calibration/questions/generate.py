"""The generated questions. Stored results are found by a question's text, so a seed's questions must not change."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.studies.calibration.questions import arithmetic, chances, counts, logic, rates
from hlv_assets.studies.calibration.questions.form import Form
from hlv_assets.studies.calibration.questions.question import Question

FORMS = tuple(
    value
    for module in (arithmetic, chances, counts, logic, rates)
    for value in vars(module).values()
    if isinstance(value, Form)
)
CATEGORIES = tuple(sorted({form.category for form in FORMS}))


def generate(per_category: int, seed: int, categories: Sequence[str] | None = None) -> list[Question]:
    """The first question of each category, then the second of each, and so on, so that asking for more appends."""
    for name in categories or ():
        if name not in CATEGORIES:
            raise HlvError(
                f"calibration.questions.categories: unknown category '{name}'. {suggestion(name, CATEGORIES)}"
            )
    columns = []
    for category in CATEGORIES:
        if categories is not None and category not in categories:
            continue
        questions = [question for _, question in zip(range(per_category), supply(category, seed), strict=False)]
        if len(questions) < per_category:
            raise HlvError(
                f"calibration.questions.per_category: {per_category:,} is more than the {len(questions):,} different "
                f"questions of the category '{category}'. Lower it, or leave that one out of `categories`."
            )
        columns.append(questions)
    return list(chain.from_iterable(zip(*columns, strict=True)))


def supply(category: str, seed: int) -> Iterator[Question]:
    """Every question of a category. Its forms take turns for as long as each lasts."""
    forms = [form for form in FORMS if form.category == category]
    rounds = zip_longest(*(form.drafts(seed) for form in forms))
    drafts = ((form, draft) for turn in rounds for form, draft in zip(forms, turn, strict=True) if draft)
    for number, (form, draft) in enumerate(drafts, 1):
        yield Question(f"{category}-{number:04}", category, draft.question, draft.answer, draft.tempting, form.name)
