"""Ranks models, sources or predictors by their paired differences, and says which of those hold."""

from collections.abc import Iterator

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


def ranking(pairs: pd.DataFrame, better: str) -> pd.DataFrame:
    """A row per name, the best first, from one metric's pairs. Its `score` is its mean over the pairs that it is in."""
    sign = 1 if better == "higher" else -1
    sides = pd.concat(
        pairs.assign(name=pairs[f"name_{own}"], other=pairs[f"name_{other}"], score=pairs[f"score_{own}"]).assign(
            lead=way * sign * pairs["difference"]
        )
        for own, other, way in (("a", "b", 1), ("b", "a", -1))
    )
    by_name = sides.groupby("name")
    # Counting a name's lead of 0 over itself gives the order of the scores, where all pairs have the same items.
    lead = (by_name["lead"].sum() / (by_name.size() + 1)).round(9)
    rows = pd.DataFrame({"score": by_name["score"].mean(), "rank": lead.rank(method="min", ascending=False)})
    rows = rows.astype({"rank": int}).sort_values("rank", kind="stable").reset_index()
    wins = set(sides.loc[sides["better"] == sides["name"], ["name", "other"]].itertuples(index=False, name=None))
    beaten = [[other for other in rows["name"] if (name, other) in wins] for name in rows["name"]]
    return rows.assign(metric=pairs["metric"].iloc[0], beaten=beaten, beats=[", ".join(each) for each in beaten])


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
