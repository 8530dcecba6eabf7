"""Seeded items and traces. Speed depends on their lengths and on what they share, not on their sense."""

from random import Random

CUE = "My answer is option"
LETTERS = "ABC"

PEOPLE = ["the cyclist", "a street vendor", "the older woman", "a tired student", "the goalkeeper", "a small boy"]
ACTIONS = ["is waiting", "eats lunch", "is talking loudly", "reads a map", "is carrying a box", "looks for shelter"]
PLACES = ["near the station", "in a crowded market", "outside the library", "on a wet road", "by the harbour"]
THOUGHTS = [
    "The premise says that {0}, which does not tell us whether {1}.",
    "Suppose that {0}. Could it still be true that {1}?",
    "Wait, if {0}, then most readers would assume that {1}.",
    "On the other hand, nothing rules out that {0} while {1}.",
    "One reading is that {0}; a stricter one requires that {1}.\n",
    "So I should compare the claim that {0} with the claim that {1}.",
]


def _clause(random: Random) -> str:
    return " ".join(random.choice(words) for words in (PEOPLE, ACTIONS, PLACES))


def question(seed: object) -> str:
    random = Random(f"question {seed}")
    return (
        f"Premise: {_clause(random)}, and {_clause(random)}.\nHypothesis: {_clause(random)}.\n"
        "How does the hypothesis relate to the premise?\nA. Entailment\nB. Neutral\nC. Contradiction"
    )


def trace_words(seed: object, count: int) -> list[str]:
    random = Random(f"trace {seed}")
    words: list[str] = []
    while len(words) < count:
        words += random.choice(THOUGHTS).format(_clause(random), _clause(random)).split(" ")
    return words[:count]


def prefixes(seed: object, count: int, steps: int = 10) -> list[str]:
    words = trace_words(seed, count)
    return [" ".join(words[: round(count * step / steps)]) for step in range(steps + 1)]


def sentences(seed: object, count: int, length: int) -> str:
    """A trace of `count` words, in sentences of `length` words."""
    words = [word.strip(".?\n") for word in trace_words(seed, count)]
    return " ".join(" ".join(words[start : start + length]).capitalize() + "." for start in range(0, count, length))
