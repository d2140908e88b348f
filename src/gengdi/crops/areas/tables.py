"""Planted areas per class and zone: counted, adjusted for the map's errors, and official."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.crops.areas.coverage import StudyArea, Unmapped
from gengdi.crops.areas.estimation import Adjusted, Checked, adjust
from gengdi.crops.areas.reference import Reference, note_no_interval
from gengdi.crops.areas.small_area import adjust_zones
from gengdi.crops.class_map import CropMap
from gengdi.geo.legend import NO_CLASS
from gengdi.learn.confusion import Confusion
from gengdi.runtime.tiles import Tile, map_tiles

SAME_AREA, MIN_ON_MAP = 5e-4, 0.95


@dataclass(frozen=True)
class Areas:
    by_class: pd.DataFrame
    by_zone: pd.DataFrame
    checked: Confusion | None
    """Of the reference points; in hectares if they are a probability sample."""
    unmapped: Unmapped
    points: int = 0

    @property
    def adjusted(self) -> bool:
        return "adjusted_ha" in self.by_class


def _count(found: CropMap, area: StudyArea) -> NDArray[np.float64]:
    """Pixels and hectares, by zone and class.

    The last zone is what lies in none, and the last class is the study area's unmapped land.
    """
    zoning = area.zoning
    zones, classes = len(zoning.names) + 1, len(found.legend) + 1

    def count(tile: Tile) -> tuple[NDArray[np.intp], NDArray[Any]]:
        cells = found.cells[tile.window]
        counted = cells != NO_CLASS
        if not counted.all() and not (counted := counted | area.cells(tile)).any():
            return np.empty(0, np.intp), np.empty((2, 0))
        pairs = np.minimum(zoning.read(tile)[counted], zones - 1).astype(np.intp) * classes
        pairs += np.minimum(cells[counted], classes - 1)
        sums = np.array(
            [np.bincount(pairs), np.bincount(pairs, found.metrics.areas_ha(tile)[counted])]
        )
        return np.flatnonzero(sums[0]), sums[:, sums[0] > 0]

    total = np.zeros((2, zones * classes))
    for present, sums in map_tiles(count, found.shape, label="Counting the areas"):
        total[:, present] += sums
    return total.reshape(2, zones, classes)


def _as_sample(
    reference: Reference, mapped: NDArray[np.intp], mapped_ha: float, notes: Notes
) -> Checked | None:
    """Of the points that lie on the map."""
    name, on_map = reference.name, mapped != NO_CLASS
    if off := listing(reference.lines[~on_map]):
        notes.add(
            f"{name}: rows that lie on no mapped pixel are left out: {off}.",
            f"{name}：以下各行不在有效像元上，未使用：{off}。",
        )
    if reference.stratum_ha is None:
        return None
    sampled_ha = (reference.stratum_ha / np.bincount(reference.strata)[reference.strata]).sum()
    if abs(sampled_ha / mapped_ha - 1) > SAME_AREA:
        english = f"it lacks a stratum, or is from another area ({sampled_ha:,.1f} ha)"
        chinese = f"样本缺少某一层，或抽自另一范围（{sampled_ha:,.1f} 公顷）"
        note_no_interval(name, english, chinese, notes)
        return None
    if on_map.mean() < MIN_ON_MAP or np.bincount(reference.strata, on_map).min() < 2:
        note_no_interval(name, "too few of its points lie on the map", "落在图上的样点太少", notes)
        return None
    parts = reference.strata, reference.stratum_ha, reference.true, mapped
    return Checked(*(own[on_map] for own in parts))


def _unmapped(
    counts: NDArray[np.float64], area: StudyArea, scale: float
) -> tuple[Unmapped, dict[str, float]]:
    """And its hectares in each zone that has land in the study area."""
    pixels, hectares = counts
    beyond, zones_ha, shares = area.overhang, {}, {}
    for name, row in zip(area.zoning.names, hectares, strict=False):
        missing_ha = row[-1] + beyond.zones_ha.get(name, 0)
        if whole_ha := row[:-1].sum() + missing_ha:
            zones_ha[name], shares[name] = missing_ha * scale, missing_ha / whole_ha
    nodata_ha = hectares[:, -1].sum()
    share = (nodata_ha + beyond.total_ha) / (hectares.sum() + beyond.total_ha)
    sizes = nodata_ha * scale, beyond.total_ha * scale
    return Unmapped(int(pixels[:, -1].sum()), *sizes, share, shares), zones_ha


def measure(
    found: CropMap,
    area: StudyArea,
    reference: Reference | None,
    official_ha: Mapping[int, float],
    notes: Notes,
) -> Areas:
    counts, zoning = _count(found, area.inside_collar(found)), area.zoning
    pixels, hectares = counts[..., :-1]
    scale = 1 if found.metrics.has_scale else np.nan
    if not pixels.any():
        raise InputError("crops: the image has no data inside `boundary`")
    legend, checked, confusion, points, zone_of = found.legend, None, None, 0, np.empty(0, np.intp)
    if reference:
        at = found.pixels_at(reference.rows, reference.columns)
        mapped = found.classes_at(at)
        zone_of = np.array([zoning.read(at[i]).item() for i in np.flatnonzero(mapped != NO_CLASS)])
        checked, points = _as_sample(reference, mapped, hectares.sum(), notes), len(zone_of)
        confusion = Confusion.of(reference.true, mapped, len(legend))
        confusion = checked.confusion(len(legend)) if checked else confusion

    def table(
        cells: NDArray[np.float64], area_ha: NDArray[np.float64], adjusted: Adjusted | None
    ) -> pd.DataFrame:
        sized = {"area_ha": area_ha} | (adjusted._asdict() if adjusted else {})
        columns = {"class": legend.codes, "name": legend.names, "pixels": cells.astype(np.int64)}
        return pd.DataFrame(columns | {name: own * scale for name, own in sized.items()})

    region: Adjusted | None = None
    per_zone: list[Adjusted | None] = [None] * len(hectares)
    if checked:
        region = adjust(hectares.sum(0), checked)
        columns = adjust_zones(hectares, checked, zone_of.clip(max=len(zoning.names)))
        per_zone = [Adjusted(*row) for row in zip(*columns, strict=True)]
    by_class = table(pixels.sum(0), hectares.sum(0), region)
    if official_ha:
        by_class["official_ha"] = pd.Series(official_ha)
        best = by_class["adjusted_ha" if checked else "area_ha"]
        by_class["relative_difference"] = best / by_class["official_ha"] - 1
    unmapped, unmapped_ha = _unmapped(counts, area, scale)
    by_zone = {
        name: table(pixels[zone], hectares[zone], per_zone[zone])
        for zone, name in enumerate(zoning.names)
        if name in unmapped_ha
    }
    if unmapped.share:
        notes.append(unmapped.note())
    if outside := pixels[-1].sum() / pixels.sum():
        notes.add(
            f"{outside:.1%} of the crop map lies in no zone, and counts for the totals only.",
            f"作物图的 {outside:.1%} 不在任何分区内，仅计入总面积。",
        )
    zones = pd.concat(by_zone or {"": by_class[:0]}, names=["zone"]).reset_index(0)
    zones["zone_unmapped_ha"] = zones["zone"].map(unmapped_ha).astype(float)
    return Areas(by_class, zones.reset_index(drop=True), confusion, unmapped, points)
