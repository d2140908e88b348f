"""The zones' rows added up."""

import pandas as pd

from gengdi.balance.ledger import ratio

# Each of these is a mean, weighted by the product of some columns.
WEIGHTED_MEANS = {
    "graded_share": ["cropland_ha"],
    "lost_graded_share": ["lost_ha"],
    "gained_graded_share": ["gained_ha"],
    "lost_grade": ["lost_ha", "lost_graded_share"],
    "gained_grade": ["gained_ha", "gained_graded_share"],
    "lost_crops_share": ["lost_ha"],
    "lost_soil_share": ["lost_ha"],
    "reserve_soil_share": ["reserve_ha"],
    "lost_soil": ["lost_ha", "lost_soil_share"],
    "reserve_soil": ["reserve_ha", "reserve_soil_share"],
}
# These add up over the zones that have them. In any other sum, one blank leaves it blank.
SUMS_OF_KNOWN_ZONES = ("capacity_kg", "capacity_lost_kg")


def total(rows: pd.DataFrame) -> pd.Series:
    """The region's row. A gap is not closed by another zone's surplus, so gaps add up."""
    sums = {}
    for name, values in rows.items():
        if name in WEIGHTED_MEANS:
            weights = rows.filter(WEIGHTED_MEANS[name]).fillna(0).prod(axis=1) * values.notna()
            sums[name] = float(ratio((values * weights).sum(), weights.sum()))
        else:
            sums[name] = values.sum(skipna=name in SUMS_OF_KNOWN_ZONES, min_count=1)
    return pd.Series(sums)
