"""Traps in deduction. Half of each form's arguments hold, so that a constant answer scores no better than chance."""

from itertools import permutations, product

from hlv_assets.studies.calibration.questions.form import Draft, form, yes_no

_THINGS = ("parcel", "crate", "folder")
_MARKS = ("sealed", "insured", "heavy", "blue", "numbered", "dusty", "urgent")
_KINDS = ("drovels", "marnets", "pilkins", "sarbs", "tolvers", "wexes", "yimbles")

# A literal is a term and whether it holds. A rule leads from one literal to another.
Literal = tuple[int, bool]
Rule = tuple[Literal, Literal]
# A statement is a quantifier and two terms. An argument's last statement is its conclusion.
Statement = tuple[str, int, int]

_A, _B, _C = ((term, True) for term in range(3))
_NOT_A, _NOT_B, _NOT_C = ((term, False) for term in range(3))
_ONE_RULE = (
    ("if", _NOT_B, _NOT_A),
    ("if", _B, _A),
    ("if", _NOT_A, _NOT_B),
    ("only if", _B, _A),
    ("only if", _NOT_B, _NOT_A),
    ("only if", _A, _B),
)
_TWO_RULES = (
    ((_B, _C), _NOT_C, _NOT_A),
    ((_B, _C), _C, _A),
    ((_C, _NOT_B), _A, _NOT_C),
    ((_C, _NOT_B), _NOT_A, _C),
    ((_NOT_A, _C), _NOT_B, _C),
    ((_C, _B), _A, _C),
)
_TWO_PREMISES = (
    (("all", 0, 1), ("some", 1, 2), ("some", 0, 2)),
    (("all", 0, 1), ("all", 2, 1), ("some", 0, 2)),
    (("no", 0, 1), ("no", 1, 2), ("no", 0, 2)),
    (("all", 0, 1), ("some not", 1, 2), ("some not", 0, 2)),
    (("no", 0, 1), ("some", 1, 2), ("some not", 2, 0)),
    (("all", 0, 1), ("some not", 2, 1), ("some not", 2, 0)),
    (("some", 1, 0), ("all", 1, 2), ("some", 2, 0)),
    (("all", 0, 1), ("no", 2, 1), ("no", 0, 2)),
)
_THREE_PREMISES = (
    (("all", 0, 1), ("some", 1, 2), ("all", 2, 3), ("some", 0, 3)),
    (("all", 0, 1), ("no", 1, 2), ("all", 2, 3), ("no", 0, 3)),
    (("some", 0, 1), ("all", 2, 1), ("no", 2, 3), ("some not", 0, 3)),
    (("some", 1, 0), ("all", 1, 2), ("all", 0, 3), ("some", 3, 2)),
    (("all", 0, 1), ("no", 1, 2), ("some", 3, 2), ("some not", 3, 0)),
    (("all", 0, 1), ("all", 3, 2), ("no", 2, 1), ("no", 3, 0)),
)


def _is(literal: Literal, marks: tuple[str, ...]) -> str:
    return f"is {'' if literal[1] else 'not '}{marks[literal[0]]}"


def _if_then(thing: str, rule: Rule, marks: tuple[str, ...]) -> str:
    return f"If a {thing} {_is(rule[0], marks)}, then it {_is(rule[1], marks)}."


def _inference(wording: str, rules: list[Rule], thing: str, marks: tuple[str, ...], step: Rule) -> Draft:
    """Ask whether the rules license the step. They do if it holds wherever they all hold."""

    def holds(rule: Rule, world: tuple[bool, ...]) -> bool:
        (term, value), (then_term, then_value) = rule
        return world[term] != value or world[then_term] == then_value

    worlds = (world for world in product((False, True), repeat=3) if all(holds(rule, world) for rule in rules))
    text = f"{wording} This {thing} {_is(step[0], marks)}. Does it follow logically that it {_is(step[1], marks)}?"
    return yes_no(text, all(holds(step, world) for world in worlds))


@form("contrapositive", thing=_THINGS, marks=tuple(permutations(_MARKS, 2)), case=_ONE_RULE)
def one_rule(thing: str, marks: tuple[str, ...], case: tuple[str, Literal, Literal]) -> Draft:
    link, fact, claim = case
    only_if = f"A {thing} is {marks[0]} only if it is {marks[1]}."
    wording = _if_then(thing, (_A, _B), marks) if link == "if" else only_if
    return _inference(wording, [(_A, _B)], thing, marks, (fact, claim))


@form("contrapositive", thing=_THINGS, marks=tuple(permutations(_MARKS, 3)), case=_TWO_RULES)
def two_rules(thing: str, marks: tuple[str, ...], case: tuple[Rule, Literal, Literal]) -> Draft:
    second, fact, claim = case
    rules = [(_A, _B), second]
    return _inference(" ".join(_if_then(thing, rule, marks) for rule in rules), rules, thing, marks, (fact, claim))


def _follows(premises: list[Statement], conclusion: Statement) -> bool:
    """An argument holds if no world satisfies its premises and the denial of its conclusion."""
    denial = {"all": "some not", "some not": "all", "no": "some", "some": "no"}[conclusion[0]]
    statements = [*premises, (denial, *conclusion[1:])]

    def shows(member: tuple[bool, ...], statement: Statement) -> bool:
        """Whether a member bears out a `some` statement, or breaks an `all` or `no` one."""
        quantifier, subject, predicate = statement
        return member[subject] and member[predicate] == (quantifier in ("some", "no"))

    universal = [each for each in statements if each[0] in ("all", "no")]
    allowed = [each for each in product((False, True), repeat=4) if not any(shows(each, rule) for rule in universal)]
    return not all(any(shows(member, each) for member in allowed) for each in statements if each not in universal)


def _argument(kinds: tuple[str, ...], argument: tuple[Statement, ...]) -> Draft:
    *premises, conclusion = (
        f"{quantifier.split()[0]} {kinds[subject]} are {'not ' * (quantifier == 'some not')}{kinds[predicate]}"
        for quantifier, subject, predicate in argument
    )
    text = f"{' '.join(f'{each.capitalize()}.' for each in premises)} Does it follow logically that {conclusion}?"
    return yes_no(text, _follows(list(argument[:-1]), argument[-1]))


@form("syllogism", kinds=tuple(permutations(_KINDS, 3)), argument=_TWO_PREMISES)
def two_premises(kinds: tuple[str, ...], argument: tuple[Statement, ...]) -> Draft:
    return _argument(kinds, argument)


@form("syllogism", kinds=tuple(permutations(_KINDS, 4)), argument=_THREE_PREMISES)
def three_premises(kinds: tuple[str, ...], argument: tuple[Statement, ...]) -> Draft:
    return _argument(kinds, argument)
