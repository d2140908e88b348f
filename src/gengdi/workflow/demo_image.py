"""The demo county in May, as a synthetic satellite image with some labelled fields."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from gengdi.geo.grid import Grid, to_map
from gengdi.geo.io.write import to_geo_frame

# Blue, green, red and NIR, in reflectance x 10,000. The last four are land classes 2 to 5.
SPECTRA = {
    "wheat": (330, 620, 380, 3900),
    "rapeseed": (420, 950, 820, 3600),
    "fallow": (850, 1150, 1400, 2200),
    "forest": (260, 480, 290, 2900),
    "grass": (430, 730, 580, 3200),
    "water": (560, 650, 470, 300),
    "built": (1250, 1350, 1450, 1800),
}
CROP_SHARES = (0.55, 0.25, 0.2)
FIELD_SHAPE, LABELS_PER_CLASS = (6, 10), 14


def spring_image(land: NDArray[np.uint8], grid: Grid) -> tuple[NDArray[np.uint16], Any]:
    """The bands, and a GeoDataFrame of fields with their `crop`."""
    rng, (height, width) = np.random.default_rng(2), FIELD_SHAPE
    rows, columns = np.indices(land.shape)
    fields = rows // height * land.shape[1] + columns // width
    crops = rng.choice(len(CROP_SHARES), fields.max() + 1, p=CROP_SHARES)
    cover = np.where(land == 1, crops[fields], land + 1)
    vigour = rng.normal(0, 0.06, (4, fields.max() + 1))[:, fields] * (land == 1)
    bands = np.array(list(SPECTRA.values()), float).T[:, cover] * np.exp(vigour)
    bands = gaussian_filter(bands, (0, 0.5, 0.5)) * rng.normal(1, 0.09, bands.shape)

    pure = pd.Series(cover.ravel()).groupby(fields.ravel()).agg(["min", "max"]).query("min == max")
    drawn = pure.sample(frac=1, random_state=rng).groupby("min").head(LABELS_PER_CLASS)
    tops, lefts = np.multiply(np.divmod(drawn.index.to_numpy(), land.shape[1]), [[height], [width]])
    corners = to_map(grid, tops + height, lefts, None), to_map(grid, tops, lefts + width, None)
    table = pd.DataFrame({"crop": np.take(list(SPECTRA), drawn["min"])})
    return bands.astype(np.uint16), to_geo_frame(table, shapely.box(*corners[0], *corners[1]), grid)
