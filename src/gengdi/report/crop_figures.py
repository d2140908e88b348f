"""The crops section's pictures and its learning curve."""

import numpy as np

from gengdi.crops.census import Census
from gengdi.geo.colours import BLUES, class_colours, shades
from gengdi.geo.grid import overview_of
from gengdi.geo.ground import Ground
from gengdi.geo.legend import NO_CLASS
from gengdi.report.charts import Chart, chart
from gengdi.report.maps import Frame, Picture

CONFIDENCE_LIMITS = (50, 60, 70, 80, 90)
GAMMA = 0.7  # lifts the greens, which are far darker than roofs
TRUE_COLOUR = ("red", "green", "blue")


class CropFigures:
    def __init__(self, crops: Census) -> None:
        self._crops, (grid, factor) = crops, overview_of(crops.classes.grid)
        self._some = np.s_[::factor, ::factor]
        self._classes = crops.rasters.classes[self._some]
        mapped = self._classes != NO_CLASS
        self.frame = Frame(
            "crops", grid, Ground(grid), mapped | ~mapped.any(), crops.plan.zoning.overview
        )
        self.colours = class_colours(crops.mapper.legend)

    @property
    def shown_bands(self) -> list[str]:
        bands = self._crops.plan.image.bands
        return list(TRUE_COLOUR if set(TRUE_COLOUR) <= set(bands) else (3 * bands)[:3])

    def image(self) -> Picture:
        bands, overview = self._crops.plan.image.bands, self._crops.rasters.overview
        shown = np.dstack(
            [self.frame.sample(overview[bands.index(own)]) for own in self.shown_bands]
        )
        known = shown[~np.isnan(shown[..., 0])]
        low, high = np.percentile(known, [1, 99], axis=0) if len(known) else (0, 1)
        return self.frame.photograph(np.clip((shown - low) / (high - low + 1e-30), 0, 1) ** GAMMA)

    def classes(self) -> Picture:
        key = list(zip(self._crops.mapper.legend.names, self.colours, strict=True))
        return self.frame.picture(self.frame.sample(self._classes), key)

    def confidence(self) -> Picture:
        percent = self.frame.sample(self._crops.rasters.confidence[self._some])
        names = [f"< {CONFIDENCE_LIMITS[0]}%", *(f"≥ {limit}%" for limit in CONFIDENCE_LIMITS)]
        key = list(zip(names, shades(BLUES, len(names))[::-1], strict=True))
        return self.frame.picture(np.digitize(percent, CONFIDENCE_LIMITS), key)

    def curve(self) -> Chart:
        assert self._crops.curve
        steps, seconds, learned, watched = np.transpose(self._crops.curve.points)
        seen, kept = ~np.isnan(watched), steps == self._crops.curve.kept_step
        lines = [(seconds / 60, learned), (seconds[seen] / 60, watched[seen])]
        return chart((seconds[seen & kept] / 60, watched[seen & kept]), lines)
