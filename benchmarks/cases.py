"""The public data sets as projects. docs/data.md says where they come from."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

SHARED = Path(os.environ.get("GENGDI_SHARED", Path(__file__).parents[2] / "shared")).resolve()
LAND, SOIL, CROPS = (SHARED / "data" / kind for kind in ("land", "soil", "crops"))

MAPS = {
    "wuhan_plus": "wh{}_refy.tif",
    "wuhan_yearly": "lu_{}.tif",
    "plum_island": "lu_pie_{}.tif",
    "cedar_creek_nlcd": "cedar{}lu.tif",
}


def map_path(case: str, year: int) -> Path:
    if case == "dongguan_flus":
        return LAND / case / {2001: "dg2001coor.tif", 2006: "dg2006true.tif"}[year]
    return LAND / case / MAPS[case].format(year)


def land(case: str, years: tuple[int, ...]) -> dict[str, Any]:
    """The `[land]` section. No water mask is used: Wuhan's describes the test date."""

    def paths(*names: str) -> list[Any]:
        return [str(LAND / case / name) for name in names]

    soil = {"path": paths("wh_soiltype.tif")[0], "categorical": True}
    settings = {
        "wuhan_plus": {"drivers": [*paths("wh_df_dem.tif", "wh_Pop.tif"), soil], "cropland": 3},
        "wuhan_yearly": {
            "drivers": paths("dem.tif"),
            "boundary": {"path": paths("Wuhan.tif")[0], "value": list(range(13))},
        },
        "plum_island": {"drivers": paths("ef_*.tif")},
        "dongguan_flus": {
            "drivers": paths("dem_dg.tif", "slope.tif", "Aspect.tif", "tocity_dg.tif", "disto*.tif")
        },
        "cedar_creek_nlcd": {"cropland": 82},
    }
    return {"maps": {year: str(map_path(case, year)) for year in years}} | settings[case]


def read(path: Path) -> np.ma.MaskedArray:
    with rasterio.open(path) as file:
        return file.read(1, masked=True)


def true_totals(case: str, start: int, end: int) -> dict[str, list[int]]:
    """A demand table of the test date's class totals: all that a model learns of that date."""
    before, after = (read(map_path(case, year)) for year in (start, end))
    inside = ~np.ma.getmaskarray(before)
    if case == "wuhan_yearly":
        inside &= ~read(LAND / case / "Wuhan.tif").mask
    codes = np.where(np.ma.getmaskarray(after), before.data, after.data)[inside]
    return {"year": [end]} | {str(c): [n] for c, n in zip(*np.unique_counts(codes), strict=True)}
