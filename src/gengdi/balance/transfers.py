"""Where a zone cannot close its gap: the nearest surplus, and the new land that each zone needs."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gengdi.balance.ledger import Ledger, Measures, share
from gengdi.balance.terms import KINDS, Terms
from gengdi.core.arrays import Floats
from gengdi.runtime.tiles import Tile

COLUMNS = ("account", "zone", "from_zone", "amount", "unit", "distance_km")


def centres_km(ledger: Ledger) -> Floats:
    """Of each zone's mapped cells."""

    def measure(tile: Tile) -> Measures:
        rows, columns = np.mgrid[tile.window].astype(float)
        values = {"x": columns, "y": rows, "cells": np.ones(tile.shape)}
        return {name: (ledger.land.mapped[tile.window], own) for name, own in values.items()}

    sums = ledger.sums(measure)
    cells = np.column_stack([share(sums[axis], sums["cells"]) for axis in "xy"])
    return cells * ledger.land.metrics.cell_size_m / 1000


def misses_retention(rows: pd.DataFrame) -> pd.Series:
    """Even with all of a zone's reserve."""
    return (rows.get("retention_margin_ha", np.nan) + rows["reserve_ha"].fillna(0)).round(6) < 0


def match_gaps(rows: pd.DataFrame, names: Sequence[str], centres: Floats) -> pd.DataFrame:
    """The largest gap chooses first. A surplus counts at its lower limit, and only once."""
    found = []
    is_short = misses_retention(rows)  # and so has nothing to give
    for kind in (own for own in KINDS if own.column("gap") in rows):
        gaps, left = (np.nan_to_num(rows[kind.column(part)]) for part in ("gap", "surplus_lower"))
        left[is_short] = 0
        for zone in np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]:
            distances = np.hypot(*(centres - centres[zone]).T)
            order = np.argsort(distances, kind="stable")
            before = left[order].cumsum() - left[order]
            given = np.clip(gaps[zone] - before, 0, left[order]).round(6)
            left[order] = (left[order] - given).round(6)
            found += [
                (kind.name, names[zone], names[other], amount, kind.unit, distances[other])
                for other, amount in zip(order[given > 0], given[given > 0], strict=True)
            ]
    return pd.DataFrame(found, columns=COLUMNS).astype({"amount": float, "distance_km": float})


def new_land_ha(
    rows: pd.DataFrame, terms: Terms, given: pd.DataFrame, names: Sequence[str]
) -> Floats:
    """What closes each account, after the transfers `given`, and meets the retention target.

    A new hectare counts in all three accounts, so the largest need holds. A zone that has no
    verdict gets no advice.
    """
    needs = [np.zeros(len(rows)), -rows.get("retention_margin_ha", np.zeros(len(rows)))]
    for kind in (kind for kind in KINDS if kind.column("credited") in rows):
        promised = given[given["account"] == kind.name].groupby("from_zone")["amount"].sum()
        short = rows[kind.column("lost")] - rows[kind.column("credited")]
        short += promised.reindex(names, fill_value=0).to_numpy()
        needs.append(share(short, terms.of_new_land(kind)))
    return np.where(rows["verdict"].notna(), np.nanmax(needs, axis=0).round(6), 0) + 0
