"""The zones' rows added up, and the limits that an ensemble's runs give."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gengdi.balance.ledger import share
from gengdi.balance.terms import KINDS
from gengdi.geo.arrays import Floats
from gengdi.learn.scores import limits_of

# Each of these is a mean, weighted by the product of some columns.
MEANS = {
    "graded_share": ["cropland_ha"],
    "lost_graded_share": ["lost_ha"],
    "gained_graded_share": ["gained_ha"],
    "lost_crops_share": ["lost_ha"],
    "lost_soil_share": ["lost_ha"],
    "reserve_soil_share": ["reserve_ha"],
    "lost_soil": ["lost_ha", "lost_soil_share"],
    "reserve_soil": ["reserve_ha", "reserve_soil_share"],
}
# These add up over the zones that have them. In any other sum, one blank leaves it blank.
OF_THE_KNOWN = ("capacity_kg", "capacity_lost_kg")
WITH_LIMITS = ("lost", "gained", "net", "reserve", "gap")


def total(rows: pd.DataFrame) -> pd.Series:
    """A gap is not closed by another zone's surplus, so gaps add up."""
    sums = {}
    for name, values in rows.items():
        if name in MEANS:
            weights = rows[MEANS[name]].fillna(0).prod(axis=1) * values.notna()
            sums[name] = float(share((values * weights).sum(), weights.sum()))
        elif name != "mapped_share":
            sums[name] = values.sum(skipna=name in OF_THE_KNOWN, min_count=1)
    return pd.Series(sums)


def limits(runs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Per row, from the same rows of each run."""
    found: dict[str, Floats] = {}
    for kind in KINDS:
        for part in (own for own in WITH_LIMITS if kind.column(own) in runs[0]):
            values = np.array([own[kind.column(part)] for own in runs])
            lower, upper = limits_of(values)
            found |= {kind.column(f"{part}_lower"): lower, kind.column(f"{part}_upper"): upper}
            if part == "gap":
                found[kind.gap_chance] = np.sign(values).mean(axis=0)
    return pd.DataFrame(found)
