"""Ranks models, sources or predictors by their paired differences, and says which of those hold."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import pandas as pd

from hlv_assets.report.wording import listed, number, share
from hlv_assets.stats.evidence import MIN_SAMPLE

HOW = (
    "Each pair is compared on what both have scored, and the ranks follow the mean of those differences. One holds if "
    "chance is an unlikely cause, allowing for all pairs and metrics."
)
HEADINGS = {"metric": "Metric", "rank": "Rank", "name": "Name", "score": "Score", "beats": "Clearly better than"}
PAIR_HEADINGS = {"metric": "Metric", "name_a": "A", "name_b": "B", "n": "n", "score_a": "Score of A"}
PAIR_HEADINGS |= {"score_b": "Score of B", "difference": "A − B", "better": "Clearly better"}

_MOST_NAMED = 6
_PAIR = ("name_a", "name_b", "score_a", "score_b", "difference", "better")


def ranking(pairs: pd.DataFrame, better: str) -> pd.DataFrame:
    """A row per name, the best first, from one metric's pairs. Its `score` is its mean over the pairs that it is in."""
    sign = 1 if better == "higher" else -1
    scores, leads, wins = defaultdict(list), defaultdict(list), set()
    for a, b, score_a, score_b, difference, winner in zip(*(pairs[column] for column in _PAIR), strict=True):
        for name, other, score, lead in ((a, b, score_a, difference), (b, a, score_b, -difference)):
            scores[name].append(score)
            leads[name].append(sign * lead)
            if winner == name:
                wins.add((name, other))
    # Counting a name's lead of 0 over itself gives the order of the scores, where all pairs have the same items.
    mean_lead = {name: round(fmean([*own, 0]), 9) for name, own in sorted(leads.items())}
    names = sorted(mean_lead, key=lambda name: -mean_lead[name])
    beaten = [[other for other in names if (name, other) in wins] for name in names]
    columns = {
        "name": names,
        "score": [fmean(scores[name]) for name in names],
        "rank": [1 + sum(lead > mean_lead[name] for lead in mean_lead.values()) for name in names],
    }
    return pd.DataFrame(
        columns | {"metric": pairs["metric"].iloc[0], "beaten": beaten, "beats": map(", ".join, beaten)}
    )


def verdict(pairs: pd.DataFrame, better: str) -> str:
    """In a few words, whether one is the best."""
    if pairs["n"].max() < MIN_SAMPLE:
        return "The sample is too small to tell"
    first, *others = ranking(pairs, better).to_dict("records")
    if len(first["beaten"]) == len(others):
        return f"{first['name']} is best"
    return "None is clearly best" if pairs["better"].notna().any() else "No difference is clear"


def sentences(label: str, pairs: pd.DataFrame, better: str) -> Iterator[str]:
    """The order for one metric, and the differences that hold."""
    rows = ranking(pairs, better).to_dict("records")
    order = [f"{row['name']} ({number(row['score'])})" for row in rows]
    yield f"{label}, the best first: {listed(order, 2 * _MOST_NAMED)}."
    if pairs["n"].max() < MIN_SAMPLE:
        return
    n_hold = int(pairs["better"].count())
    if len(pairs) == 1:
        yield "The difference holds." if n_hold else "The difference may be chance."
    elif n_hold in (0, len(pairs)):
        yield f"{'All' if n_hold else 'None of the'} {len(pairs)} differences {'hold' if n_hold else 'holds'}."
    else:
        wins = [f"{row['name']} beats {listed(row['beaten'], _MOST_NAMED)}" for row in rows if row["beaten"]]
        rest = "; the table has the rest" * (len(wins) > _MOST_NAMED)
        yield f"{share(n_hold, len(pairs))} differences hold: {'; '.join(wins[:_MOST_NAMED])}{rest}."
