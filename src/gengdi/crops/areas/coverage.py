"""What an image cannot map of the study area: clouds, other nodata, and land beyond its edge."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengdi.core.messages import listing
from gengdi.core.notes import Note
from gengdi.crops.class_map import CropMap
from gengdi.geo.cell_metrics import CellMetrics
from gengdi.geo.grid import Grid
from gengdi.geo.io.image import Image, glimpses
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.masks import MaskReader
from gengdi.geo.nodata.placement import Overview, reaching_edge
from gengdi.geo.overhang import Boundary, Overhang, ZoneSource, overhang_of
from gengdi.geo.zones import NO_ZONE
from gengdi.geo.zoning import Zoning
from gengdi.runtime.tiles import Tile, map_jobs, map_tiles

MIN_ESTIMATED = 0.005  # of the study area
MAX_SLOW_PIXELS = 2048**2


def _has_collar(is_missing: MaskReader, shape: tuple[int, int]) -> bool:
    corners = (
        Tile(row, column, row + 1, column + 1)
        for row in (0, shape[0] - 1)
        for column in (0, shape[1] - 1)
    )
    return sum(is_missing(corner).item() for corner in corners) >= 3


@dataclass(frozen=True)
class StudyArea:
    """The boundary; without one the zones; without those the image inside its collar."""

    zoning: Zoning
    boundary: MaskReader | None
    overhang: Overhang
    is_drawn: bool
    """Whether a boundary or zones outline it."""

    def inside_collar(self, found: CropMap) -> "StudyArea":
        if self.is_drawn or not _has_collar(
            lambda tile: found.cells[tile.window] == NO_CLASS, found.shape
        ):
            return self
        overview = Overview(found.shape)
        map_tiles(lambda tile: overview.take(tile, found.cells[tile.window]), found.shape)
        collar = overview.spread(reaching_edge(overview.values == NO_CLASS))
        return replace(self, boundary=lambda tile: ~collar(tile))

    def cells(self, tile: Tile) -> NDArray[np.bool_]:
        return self.boundary(tile) if self.boundary else self.zoning.read(tile) != NO_ZONE


def study_area(
    grid: Grid,
    zoning: Zoning,
    inside: MaskReader | None,
    zones: ZoneSource | None,
    boundary: Boundary | None,
) -> StudyArea:
    """`zoning` and `inside` are those layers on the grid."""
    overhang = overhang_of(grid, zones, boundary)
    if zones is None:
        overhang = replace(overhang, zones_ha={zoning.names[0]: overhang.total_ha})
    return StudyArea(zoning, inside, overhang, bool(inside or zones))


@dataclass(frozen=True)
class Unmapped:
    """Hectares are NaN for an image without a pixel size."""

    pixels: int
    nodata_ha: float
    beyond_image_ha: float
    share: float
    """Of the mapped and the unmapped area together."""
    zone_shares: dict[str, float]

    @property
    def area_ha(self) -> float:
        return self.nodata_ha + self.beyond_image_ha

    def note(self) -> Note:
        shares = sorted(self.zone_shares.items(), key=lambda pair: -pair[1])
        zones = listing((f"{name} {share:.1%}" for name, share in shares if share > 0), 6)
        en = f"{self.share:.1%} of the study area could not be mapped, and is in no crop's area"
        zh = f"研究区的 {self.share:.1%} 未能制图，未计入任何作物面积"
        if np.isfinite(self.nodata_ha):
            en += f": {self.nodata_ha:,.1f} ha where a band has no data"
            zh += f"：{self.nodata_ha:,.1f} 公顷有波段缺失数据"
            if self.beyond_image_ha:
                en += f", and {self.beyond_image_ha:,.1f} ha beyond the image"
                zh += f"，{self.beyond_image_ha:,.1f} 公顷在影像范围之外"
        if len(shares) > 1 and zones:
            return Note(f"{en}. By zone: {zones}.", f"{zh}。各分区：{zones}。")
        return Note(f"{en}.", f"{zh}。")


def estimate_unmapped(image: Image, area: StudyArea, is_slow: bool) -> Note | None:
    """From evenly spread tiles, so that a check does not read the whole scene."""
    if is_slow and np.prod(image.shape) > MAX_SLOW_PIXELS:
        return None
    if not area.is_drawn and _has_collar(lambda tile: np.isnan(image.read(tile)[0]), image.shape):
        return None  # only the whole map tells the collar from the gaps
    metrics, tiles = CellMetrics(image.grid), glimpses(image.shape)

    def hectares(tile: Tile) -> list[float]:
        sizes = metrics.areas_ha(tile) * area.cells(tile)
        return [sizes.sum(), sizes[np.isnan(image.read(tile)[0])].sum() if sizes.any() else 0]

    seen = sum(np.prod(tile.shape) for tile in tiles) / np.prod(image.shape)
    inside, missing = np.sum(map_jobs(hectares, tiles), 0) / seen
    beyond = area.overhang.total_ha
    if (share := (missing + beyond) / (inside + beyond or 1)) < MIN_ESTIMATED:
        return None
    return Note(
        f"About {share:.0%} of the study area cannot be mapped: there {image.name} lacks data in "
        "at least one band, or does not reach.",
        f"研究区约 {share:.0%} 无法制图：{image.name} 在该处至少有一个波段缺失数据，或未覆盖该处。",
    )
