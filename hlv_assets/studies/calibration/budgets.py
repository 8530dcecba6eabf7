"""The budgets of imported responses, which may have only a name, as the reasoning efforts of a hosted model do."""

import pandas as pd

IMPORTED = "imported"
"""The budget mode of imported responses, and the name of their set of questions if they give none."""

EFFORTS = {"none": 0, "off": 0, "minimal": 1, "low": 2, "light": 2, "medium": 3, "high": 4, "heavy": 4, "xhigh": 5}
EFFORTS |= {"max": 6}

_CASES = " ".join(f"WHEN '{name}' THEN {rank}" for name, rank in EFFORTS.items())
SIZE_MACRO = f"CREATE MACRO budget_size(name, tokens) AS coalesce(tokens, CASE lower(name) {_CASES} ELSE 0 END);"


def sizes(rows: pd.DataFrame) -> pd.Series:
    """What puts rows in the order of their budgets: their tokens, or else the rank of their name."""
    return rows["budget_tokens"].astype(float).fillna(rows["budget"].str.lower().map(EFFORTS)).fillna(0)
