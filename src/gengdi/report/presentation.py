"""What the sections of one report share."""

from dataclasses import dataclass

from gengdi.report.land_maps import LandMaps


@dataclass(frozen=True)
class Presentation:
    language: str
    area_unit: str
    land_maps: LandMaps | None = None
    """Draws on the land maps' grid, if the project has one."""
