"""Each zone's three accounts between two maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.terms import CAPACITY, KINDS, PADDY, Terms
from gengdi.geo.arrays import Floats, Mask
from gengdi.geo.land import ClassMap, Land
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.tally import tally
from gengdi.geo.tiles import Tile, map_tiles
from gengdi.geo.zones import NO_ZONE, Zones

Measures = Mapping[str, tuple[Mask, Floats]]
"""For each sum, the cells of a tile that count, and what each cell of the tile would add."""
WHOLE = 0.99  # of an area: the rest is slivers, where two layers' outlines differ


def share(part: Any, whole: Any) -> Any:
    return part / np.where(whole > 0, whole, np.nan)


def _on_graded(kg: Floats, graded_ha: Floats, all_ha: Floats) -> Floats:
    return np.where((graded_ha == 0) & (all_ha > 0), np.nan, kg)


@dataclass(frozen=True)
class Ledger:
    land: Land
    zones: Zones
    terms: Terms

    def sums(self, measure: Callable[[Tile], Measures]) -> dict[str, Floats]:
        def count(tile: Tile) -> dict[str, Any]:
            index = self.zones.index[tile.window]
            zoned = index != NO_ZONE
            return {
                name: np.bincount(index[at := cells & zoned], values[at], len(self.zones.names))
                for name, (cells, values) in measure(tile).items()
            }

        parts = map_tiles(count, self.land.shape)
        return {
            name: np.sum([own[name] for own in parts], axis=0, dtype=float) for name in parts[0]
        }

    def hectares(self, tile: Tile, year: int, end: ClassMap, end_year: int | None = None) -> Floats:
        """Each cell's area without ridges, as at the later date on which it is cropland."""
        at, cropland, areas = (
            tile.window,
            self.land.legend.having("cropland"),
            self.terms.net_shares,
        )
        shares: Any = 1
        if year in areas:
            shares = np.where(cropland[self.land.maps[year][at]], areas[year][at], 1)
        if end_year is not None and areas:
            shares = np.where(
                cropland[end[at]], areas[end_year][at] if end_year in areas else 1, shares
            )
        return self.land.ground.areas_ha(tile) * shares

    def _moved(self, year: int, end: ClassMap, end_year: int | None) -> dict[str, Floats]:
        land, terms = self.land, self.terms
        cropland, paddy, built = map(land.legend.having, ("cropland", "paddy", "built"))

        def measure(tile: Tile) -> Measures:
            at, ha = tile.window, self.hectares(tile, year, end, end_year)
            before, after = land.maps[year][at], end[at]
            both = (before != NO_CLASS) & (after != NO_CLASS)
            was, now = cropland[before] & both, cropland[after] & both
            lost, gained = was & ~now, now & ~was
            cells = {
                "cropland_ha": was,
                "lost_ha": lost,
                "gained_ha": gained,
                "end_cropland_ha": now,
            }
            if built.any():
                cells["lost_to_built_ha"] = lost & built[after]
            if terms.basic_farmland is not None:
                inside = terms.basic_farmland[at]
                cells |= {"basic_ha": was & inside, "basic_lost_ha": lost & inside}
            if paddy.any() or (terms.paddy_fields is not None and end_year is None):
                wet, wetted = paddy[before] & both, paddy[after] & both
                if terms.paddy_fields is not None:
                    wet = was & terms.paddy_fields[at]
                    wetted = wet & now
                cells |= {"paddy_ha": wet, "paddy_lost_ha": wet & ~wetted}
                # Of simulated new cropland, the user's share is paddy, whatever its class.
                cells["paddy_gained_ha"] = wetted & ~wet & (was | (end_year is not None))
            found = {name: (own, ha) for name, own in cells.items()}
            if terms.net_shares:
                found["with_ridges_ha"] = was, land.ground.areas_ha(tile)
            graded = ("", year, was), ("lost_", year, lost), ("gained_", end_year, gained)
            for part, date, own in graded:
                if date is not None and date in terms.grades:
                    kg = terms.kg_per_ha(terms.grades[date][at]) * ha
                    known = own & ~np.isnan(kg)
                    found |= {f"capacity_{part}kg": (known, kg), f"{part}graded_ha": (known, ha)}
            return found

        sums = self.sums(measure)
        for part, whole in (("", "cropland_ha"), ("lost_", "lost_ha"), ("gained_", "gained_ha")):
            if (known := sums.pop(f"{part}graded_ha", None)) is not None:
                kg = f"capacity_{part}kg"
                sums[kg] = _on_graded(sums[kg], known, sums[whole])
                sums[f"{part}graded_share"] = share(known, sums[whole])
        return sums | {"net_ha": sums["gained_ha"] - sums["lost_ha"]}

    def past(self, year: int, end_year: int) -> pd.DataFrame:
        rows = pd.DataFrame(self._moved(year, self.land.maps[end_year], end_year))
        if "paddy_ha" in rows:
            rows["paddy_net_ha"] = rows["paddy_gained_ha"] - rows["paddy_lost_ha"]
        if "capacity_lost_kg" in rows and "capacity_gained_kg" in rows:
            partial = (rows[["lost_graded_share", "gained_graded_share"]] < WHOLE).any(axis=1)
            net = rows["capacity_gained_kg"] - rows["capacity_lost_kg"]
            rows["capacity_net_kg"] = net.mask(partial)
        return rows

    def future(self, end: ClassMap, reserve: Mapping[str, Floats]) -> pd.DataFrame:
        """`reserve` has each zone's `reserve_ha` and `eligible_ha`."""
        terms, rows = self.terms, self._moved(self.land.years[-1], end, None) | dict(reserve)
        turned = rows.pop("paddy_gained_ha", 0)
        for kind in (own for own in KINDS if own.stock in rows):
            if (per_ha := terms.of_new_land(kind)) is None:
                continue
            gained = per_ha * rows["gained_ha"] + (turned if kind is PADDY else 0)
            net, spare = gained - rows[kind.column("lost")], per_ha * rows["reserve_ha"]
            margin = (net + spare).round(6 if kind.unit == "ha" else 1)
            if kind is CAPACITY:
                # Lost land without a grade may have had the best, so a small surplus is no proof.
                unknown = np.nan_to_num(1 - rows["lost_graded_share"]).round(9) * rows["lost_ha"]
                margin[(margin >= 0) & (margin < unknown * terms.kg_per_ha(1))] = np.nan
            gap, surplus = np.maximum(0 - margin, 0), np.maximum(margin + 0, 0)
            parts = {"gained": gained, "net": net, "reserve": spare, "gap": gap, "surplus": surplus}
            rows |= {kind.column(part): own for part, own in parts.items()}
        if (target := terms.per_zone.get("retention_ha")) is not None:
            rows |= {
                "retention_ha": target,
                "retention_margin_ha": rows["end_cropland_ha"] - target,
            }
        return pd.DataFrame(rows)

    def lost_to(self, year: int, end: ClassMap, end_year: int | None = None) -> pd.DataFrame:
        land, legend = self.land, self.land.legend
        cropland, start = legend.having("cropland"), land.maps[year]

        def categories(tile: Tile) -> list[NDArray[Any]]:
            at = tile.window
            return [self.zones.index[at], np.where(cropland[start[at]], end[at], NO_CLASS)]

        areas = tally(
            categories,
            [len(self.zones.names), len(legend)],
            land.shape,
            lambda tile: self.hectares(tile, year, end, end_year),
        )
        rows = [
            (zone, legend.codes[own], legend.names[own], hectares[own])
            for own in np.flatnonzero(~cropland[: len(legend)])
            for zone, hectares in zip(self.zones.names, areas, strict=True)
        ]
        return pd.DataFrame(rows, columns=["zone", "to_code", "to_class", "lost_ha"])
