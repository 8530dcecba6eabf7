"""Controls: altered traces that test what a reader really follows."""

from bisect import bisect_left, insort
from collections.abc import Sequence


def donors(lengths: Sequence[int]) -> list[int]:
    """For each trace, the position of another of similar length. Needs at least two.

    A trace looks only at earlier ones (the first takes the second), so that appending items changes no pair.
    """
    earlier = [(lengths[0], 0)]
    chosen = [1]
    for position, length in enumerate(lengths[1:], start=1):
        # Among equal lengths the latest wins, so that traces which all hit the cap do not share one donor.
        at = bisect_left(earlier, (length, position))
        chosen.append(min(earlier[max(at - 1, 0) : at + 1], key=lambda other: abs(other[0] - length))[1])
        insort(earlier, (length, position))
    return chosen
