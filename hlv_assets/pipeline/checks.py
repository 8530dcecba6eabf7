"""The checks in `sql/checks/`. Each is named for its asset, and selects the rows that are at fault."""

from dataclasses import dataclass
from itertools import takewhile

from hlv_assets.store.sql import sql_folder, sql_text


@dataclass(frozen=True)
class Check:
    asset: str
    name: str
    query: str

    @property
    def description(self) -> str:
        return " ".join(line[3:] for line in takewhile(lambda line: line.startswith("--"), self.query.splitlines()))

    @property
    def is_error(self) -> bool:
        """Duplicates would spoil the results. The other faults only call for care in reading them."""
        return self.name == "unique"


def checks() -> list[Check]:
    names = sorted(path.stem for path in (sql_folder() / "checks").glob("*.sql"))
    return [Check(name.partition("_")[0], name.partition("_")[2], sql_text(f"checks/{name}")) for name in names]
