"""The groups that an annotator belongs to, from the fields that a dataset's `groups` names."""

from collections.abc import Sequence

from hlv_assets.files.record import Record

MOST_GROUPS = 20


class Groups:
    """Values that differ only in letter case are one group, under the first spelling."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._spellings: dict[str, dict[str, str]] = {field: {} for field in fields}

    def of(self, record: Record) -> tuple[str, ...]:
        """A name for each field, or "" where it is empty."""
        return tuple(self._group(record, field) if record.has(field) else "" for field in self._spellings)

    def _group(self, record: Record, field: str) -> str:
        known, name = self._spellings[field], record.name(field)
        name = known.setdefault(name.casefold(), name)
        if len(known) > MOST_GROUPS:
            raise record.error(f"field '{field}' has over {MOST_GROUPS} values, too many for `groups`. Merge some.")
        return name
