"""Each zone's three accounts between two maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.balance.terms import Terms
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.tally import tally
from gengdi.geo.zones import NO_ZONE, Zones
from gengdi.land.maps import ClassMap, Land, keep
from gengdi.runtime.tiles import Tile, map_tiles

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

    def cells_where(self, chosen: Callable[[Tile], Mask]) -> NDArray[np.intp]:
        """Those inside the zones, counted along the rows."""

        def find(tile: Tile) -> NDArray[np.int64]:
            rows, columns = np.nonzero(chosen(tile) & (self.zones.index[tile.window] != NO_ZONE))
            return (rows + tile.top) * self.land.shape[1] + columns + tile.left

        return np.sort(np.concatenate(map_tiles(find, self.land.shape)))

    def gross_hectares_at(self, cells: NDArray[np.intp]) -> Floats:
        rows, columns = np.divmod(cells, self.land.shape[1])
        return self.land.metrics.area_ha_at(rows + 0.5, columns + 0.5)

    @cached_property
    def new_shares(self) -> Floats:
        """By zone's position, what ridges leave of new cropland: as of the zone's surveyed land."""
        shares = np.ones(NO_ZONE + 1)
        if not self.terms.net_shares:
            return shares
        land, year = self.land, max(self.terms.net_shares)

        def measure(tile: Tile) -> Measures:
            cropland = land.legend.having("cropland")[land.maps[year][tile.window]]
            gross = land.metrics.areas_ha(tile)
            net = gross * self.terms.net_shares[year][tile.window]
            return {"net": (cropland, net), "gross": (cropland, gross)}

        net, gross = self.sums(measure).values()
        shares[:] = net.sum() / gross.sum() if gross.any() else 1
        np.divide(net, gross, out=shares[: len(net)], where=gross > 0)
        return shares

    def new_hectares(self, tile: Tile) -> Floats:
        """Each cell's area as new cropland, so that gain and loss are on one basis."""
        gross = self.land.metrics.areas_ha(tile)
        if not self.terms.net_shares:
            return gross
        return gross * self.new_shares[self.zones.index[tile.window]]

    def hectares(self, tile: Tile, year: int, end: ClassMap, end_year: int | None = None) -> Floats:
        """Each cell's area without ridges, as at the later date on which it is cropland."""
        at, land, surveyed = tile.window, self.land, self.terms.net_shares
        hectares = unsurveyed = self.new_hectares(tile)
        for date, classes in ((year, land.maps[year]), (end_year, end)):
            if surveyed and date is not None:
                net = unsurveyed
                if date in surveyed:
                    net = land.metrics.areas_ha(tile) * surveyed[date][at]
                hectares = np.where(land.legend.having("cropland")[classes[at]], net, hectares)
        return hectares

    def moved(self, year: int, end: ClassMap, end_year: int | None = None) -> dict[str, Floats]:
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
                found["with_ridges_ha"] = was, land.metrics.areas_ha(tile)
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
                if part:
                    sums[f"{part}grade"] = terms.grade_of(share(sums[kg], known))
        return sums | {"net_ha": sums["gained_ha"] - sums["lost_ha"]}

    def past(self, year: int, end_year: int) -> pd.DataFrame:
        rows = pd.DataFrame(self.moved(year, self.land.maps[end_year], end_year))
        if "paddy_ha" in rows:
            rows["paddy_net_ha"] = rows["paddy_gained_ha"] - rows["paddy_lost_ha"]
        if "capacity_lost_kg" in rows and "capacity_gained_kg" in rows:
            partial = (rows[["lost_graded_share", "gained_graded_share"]] < WHOLE).any(axis=1)
            net = rows["capacity_gained_kg"] - rows["capacity_lost_kg"]
            rows["capacity_net_kg"] = net.mask(partial)
        return rows

    def by_class(
        self, classes: Callable[[Tile], ClassMap], hectares: Callable[[Tile], Floats]
    ) -> Floats:
        """Per zone and class. A cell with no class is left out."""
        return tally(
            lambda tile: [self.zones.index[tile.window], classes(tile)],
            [len(self.zones.names), len(self.land.legend)],
            self.land.shape,
            hectares,
        )

    def lost_to(self, year: int, end: ClassMap, end_year: int | None = None) -> Floats:
        """Per zone and class, the cropland that has that class at the end."""
        cropland, start = self.land.legend.having("cropland"), self.land.maps[year]
        return self.by_class(
            lambda tile: keep(end[tile.window], cropland[start[tile.window]]),
            lambda tile: self.hectares(tile, year, end, end_year),
        )

    def takers(self, lost_to: Floats) -> pd.DataFrame:
        legend = self.land.legend
        rows = [
            (zone, legend.codes[k], legend.names[k], hectares[k])
            for k in np.flatnonzero(~legend.having("cropland")[: len(legend)])
            for zone, hectares in zip(self.zones.names, lost_to, strict=True)
        ]
        return pd.DataFrame(rows, columns=["zone", "to_code", "to_class", "lost_ha"])
