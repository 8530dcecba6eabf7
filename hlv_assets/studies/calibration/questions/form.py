"""A form: one kind of question, and every choice of numbers and words that it can be asked with."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from random import Random
from typing import Any, NamedTuple

from hlv_assets.hashing import seed_for

NAMES = ("Amara", "Bea", "Chloe", "Dalia", "Elena", "Farah", "Greta", "Hana", "Ines", "Julia", "Keiko", "Leila")


class Draft(NamedTuple):
    question: str
    answer: str
    tempting: str


Writer = Callable[..., Draft | None]


@dataclass(frozen=True)
class Form:
    """`write` takes one value from each of `choices`, and returns None where they make no clean question."""

    category: str
    write: Writer
    choices: dict[str, Sequence[Any]]

    @property
    def name(self) -> str:
        return self.write.__name__

    def drafts(self, seed: int) -> Iterator[Draft]:
        """Every question of the form, in a seeded order."""
        size = prod(map(len, self.choices.values()))
        for index in _shuffled(size, Random(seed_for("questions", self.category, self.name, seed))):
            values = {}
            for name, options in self.choices.items():
                index, position = divmod(index, len(options))
                values[name] = options[position]
            draft = self.write(**values)
            if draft and draft.answer != draft.tempting:
                yield draft


def form(category: str, **choices: Sequence[Any]) -> Callable[[Writer], Form]:
    return lambda write: Form(category, write, choices)


def whole(question: str, answer: Fraction | int, tempting: Fraction | int) -> Draft | None:
    """A question whose answer is a whole number. The tempting one is whole too, or its look would give it away."""
    if answer.denominator != 1 or tempting.denominator != 1 or min(answer, tempting) <= 0:
        return None
    return Draft(f"{question} Answer with a whole number.", str(answer), str(tempting))


def chance(question: str, answer: Fraction, tempting: Fraction) -> Draft | None:
    return Draft(f"{question} Answer with a fraction.", str(answer), str(tempting)) if tempting < 1 else None


def yes_no(question: str, answer: bool) -> Draft:
    return Draft(f"{question} Answer yes or no.", *(("yes", "no") if answer else ("no", "yes")))


def _shuffled(size: int, rng: Random) -> Iterator[int]:
    """A lazy Fisher-Yates shuffle of `range(size)`, on `random()` alone: Python keeps only that method stable."""
    moved: dict[int, int] = {}
    for last in reversed(range(size)):
        index = int(rng.random() * (last + 1))
        yield moved.get(index, index)
        moved[index] = moved.pop(last, last)
