from collections import Counter
from decimal import ROUND_HALF_DOWN, ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import islice, product

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.calibration.answers.grading import is_correct
from hlv_assets.studies.calibration.questions.generate import CATEGORIES, FORMS, generate, supply
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY
from hlv_assets_tests.studies.calibration.questions.solutions import solve

each_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)


@each_form
def test_an_independent_solution_gives_the_same_answer(form):
    drafts = list(islice(form.drafts(seed=0), 150))
    assert len(drafts) == 150
    for draft in drafts:
        assert solve(form.name, draft.question) == draft.answer, draft.question


@each_form
def test_the_grader_accepts_the_answer_and_rejects_the_tempting_one(form):
    for draft in islice(form.drafts(seed=1), 150):
        assert is_correct(draft.answer, draft.answer, draft.tempting), draft
        assert not is_correct(draft.answer, draft.tempting), draft


def roundings(fraction):
    """A fraction as a decimal and as a percentage, to one to four places, with a tie rounded either way."""
    exact = Decimal(fraction.numerator) / fraction.denominator
    rules = product(range(1, 5), (ROUND_HALF_UP, ROUND_HALF_DOWN))
    decimals = [exact.quantize(Decimal(10) ** -places, rule) for places, rule in rules]
    return {text for each in decimals for text in (f"{each:f}", f"{each.scaleb(2):f}%")}


def test_no_rounding_of_a_tempting_answer_is_right():
    """Only fractions are matched by rounding. A seed only orders the questions, so this covers every seed."""
    forms = [form for form in FORMS if next(form.drafts(seed=0)).question.endswith("Answer with a fraction.")]
    close_calls = 0
    for answer, tempting in {(each.answer, each.tempting) for form in forms for each in form.drafts(seed=0)}:
        for reply in roundings(Fraction(tempting)):
            if is_correct(answer, reply) and is_correct(tempting, reply):
                assert not is_correct(answer, reply, rival=tempting), (answer, tempting, reply)
                close_calls += 1
        assert is_correct(answer, f"{float(Fraction(answer)):.8f}", rival=tempting), (answer, tempting)
    assert close_calls > 100


@pytest.mark.parametrize("category", ["base_rate", "conditional_prob", "probability"])
def test_a_seed_only_orders_the_questions(category):
    first, *others = ({each.question for each in supply(category, seed)} for seed in range(5))
    assert all(other == first for other in others)


@each_form
def test_a_constant_answer_does_no_better_than_about_a_coin(form):
    answers = Counter(draft.answer for draft in islice(form.drafts(seed=0), 700))
    assert max(answers.values()) / answers.total() < 0.55


@pytest.mark.parametrize("category", CATEGORIES)
def test_a_category_has_two_forms_and_a_thousand_questions_with_no_repeat(category):
    questions = list(supply(category, seed=0))
    assert len({each.question for each in questions}) == len(questions) >= 1000
    assert len({each.form for each in questions[:2]}) == 2


def test_the_categories_are_those_of_the_cdur_paper(shared):
    text = (shared / "data/trap_questions/cdur_57.jsonl").read_text(encoding="utf-8")
    assert all(f'"category": "{category}"' in text for category in CATEGORIES)
    assert len(set(CATEGORIES) - {CONTROL_CATEGORY}) == 21


def test_asking_for_more_only_appends():
    few, more = generate(3, seed=0), generate(7, seed=0)
    assert more[: len(few)] == few
    assert len({each.question_id for each in more}) == len(more) == 7 * 22


def test_a_subset_of_categories_has_the_same_questions_in_any_order():
    expected = [each for each in generate(4, seed=0) if each.category in ("anchor", "spatial")]
    assert generate(4, 0, ["spatial", "anchor"]) == expected


def test_another_seed_gives_other_questions():
    assert len({each.question for seed in (0, 1) for each in generate(2, seed)}) > 80


def test_the_questions_of_a_seed_never_change():
    """A change here makes every user's stored responses stale."""
    questions = [(each.question_id, each.question, each.expected_answer) for each in generate(100, seed=0)]
    assert fingerprint(questions) == "6c1153ea007bee42c5e06f9637fdd9f4"


def test_asking_past_the_supply_names_the_limit():
    with pytest.raises(HlvError, match="more than the 1,146 different questions of the category 'combinatorics'"):
        generate(10**30, 0, ["combinatorics"])


def test_a_mistyped_category_suggests_the_near_one():
    with pytest.raises(HlvError, match="Did you mean 'syllogism'"):
        generate(1, 0, ["sylogism"])
