"""Whether a finding survives other settings: those of a variant, or other orders of the options."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from hlv_assets.report.elements import Claim
from hlv_assets.report.results import where
from hlv_assets.report.wording import listed
from hlv_assets.stats.evidence import directions

NEGLIGIBLE = 0.0005
"""A smaller difference prints as 0, and may be no more than the rounding of a model's arithmetic."""


def robustness(claims: Mapping[str, Sequence[Claim]], contrasts: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """`holds`, `depends` or `unconfirmed` for each finding that some variant supports, and a sentence about it.

    `claims` are by variant, and `contrasts` hold the others against the first. A variant that leaves a finding's
    results as they are does not count for it. One that lacks them keeps it from holding.
    """
    base, *others = claims
    cases: dict[tuple[str, str], dict[str, Claim]] = defaultdict(dict)
    for variant, own in claims.items():
        for claim in own:
            cases[claim.topic, claim.case][variant] = claim
    n_tests = sum(bool(claim.contrast) for variant in others for claim in claims[variant])
    alike: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for (topic, case), tested in cases.items():
        basis, untested = base in tested and tested[base].basis, [name for name in claims if name not in tested]
        found = {name: claim for name, claim in tested.items() if name == base or not basis or claim.basis != basis}
        if len(found) > 1 and (signs := {claim.sign for claim in found.values()}) != {0}:
            differs = {1, -1} <= signs or (base in found and _clearly_differ(found, base, contrasts, n_tests))
            verdict = "depends" if differs else "holds" if len(signs) == 1 and not untested else "unconfirmed"
            alike[verdict, topic, _outcomes(found, untested)].append(case)
    for (verdict, topic, outcomes), named in alike.items():
        yield verdict, f"{topic} {outcomes}" + (f", for {listed(named)}." if any(named) else ".")


def contrast_signs(rows: pd.DataFrame, n_tests: int) -> pd.Series:
    """For rows of `contrasts`, 1 or -1 where the variant is clearly higher or lower, and else 0."""
    return directions(rows, "difference", "n", n_tests).where(rows["difference"].abs() >= NEGLIGIBLE, 0)


def _clearly_differ(found: Mapping[str, Claim], base: str, contrasts: pd.DataFrame, n_tests: int) -> bool:
    """Whether a variant that ends in another finding than `base` also differs from it in the paired contrast."""
    others = {name: claim for name, claim in found.items() if claim.sign != found[base].sign}
    rows = (where(contrasts, variant=name, **claim.contrast) for name, claim in others.items() if claim.contrast)
    return any(contrast_signs(each, n_tests).any() for each in rows)


def _outcomes(found: Mapping[str, Claim], untested: list[str]) -> str:
    up, down = next(iter(found.values())).outcomes
    words = {1: up, -1: down, 0: "shows nothing clear"}
    variants = {said: [name for name, claim in found.items() if claim.sign == sign] for sign, said in words.items()}
    variants["is not tested"] = untested
    return ", but ".join(f"{said} under {listed(names, len(names))}" for said, names in variants.items() if names)
