"""What a planned sample can detect, for choosing a dataset's `limit` before any model has run."""

import math
from collections.abc import Iterator, Mapping

from hlv_assets.report.wording import counted
from hlv_assets.stats.evidence import MIN_SAMPLE, POWER, detectable, sample_for
from hlv_assets.studies.cross_cot.choices import CHANGES_PER_CELL

SHARE_FLIPPED = 0.3
"""The assumed share of items that reasoning turns from right to wrong or back."""

JSD_SPREAD = 0.2
"""The assumed standard deviation, over items, of the change in JS distance."""

_WANTED_CHANGE = 0.05


def detectable_changes(sizes: Mapping[str, int], n_cells: int) -> Iterator[str]:
    """A sentence for each dataset, given its number of items, and one on what they assume."""
    comparisons, spread = CHANGES_PER_CELL * n_cells * len(sizes), math.sqrt(SHARE_FLIPPED)
    for name, n in sizes.items():
        if n < MIN_SAMPLE:
            yield f"{name}, {counted(n, 'item')}: the report claims nothing from fewer than {MIN_SAMPLE}."
        else:
            accuracy, jsd = detectable(n, spread, comparisons), detectable(n, JSD_SPREAD, comparisons)
            yield f"{name}, {n:,} items: a cell's change of {accuracy:.2f} in accuracy, or of {jsd:.3f} in JS distance."
    yield (
        f"A change of {_WANTED_CHANGE} in accuracy takes {sample_for(_WANTED_CHANGE, spread, comparisons):,} items. "
        f"These figures are for a chance of {POWER:.0%} among {counted(comparisons, 'comparison')}, if reasoning turns "
        f"{SHARE_FLIPPED:.0%} of the answers right or wrong, and changes in JS distance have a standard deviation of "
        f"{JSD_SPREAD}."
    )
