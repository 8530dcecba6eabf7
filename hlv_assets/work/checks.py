"""Checks on a study's tables. Each is a query that selects the rows at fault, in a file `<asset>.<name>.sql`."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Check:
    """`holds` says what is checked, and `failure` what is wrong if the query finds rows.

    A failed check is an error if it spoils the results. Otherwise it only calls for care in reading them.
    The query may put a fault into words, in a column `detail`.
    """

    asset: str
    name: str
    query: str
    holds: str
    failure: str
    is_error: bool


def read_checks(folder: Path) -> list[Check]:
    """A file starts with two comment lines: what holds, then `Warning:` or `Error:` and what is wrong otherwise."""
    checks = []
    for path in sorted(folder.glob("*.sql")):
        query = path.read_text(encoding="utf-8")
        if not (header := re.match(r"-- (.+)\n-- (Warning|Error): (.+)\n", query)):
            raise ValueError(f"{path}: must start with what holds, and then `Warning:` or `Error:`, as two comments")
        asset, name = path.stem.split(".")
        checks.append(Check(asset, name, query, header[1], header[3], is_error=header[2] == "Error"))
    return checks
