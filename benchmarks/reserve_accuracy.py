"""Average precision of the reserve map on the period after its last land map."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyproj
import rasterio
import xarray as xr
from cases import land, map_path, read
from scipy.ndimage import uniform_filter
from sklearn.metrics import average_precision_score

import gengdi

CASES = (
    ("wuhan_plus", (2003, 2005, 2010), 2013, {}),
    ("cedar_creek_nlcd", (2006, 2011), 2021, {"square_m": 150}),
)


def observed_inflow(
    case: str, start: int, end: int, cropland: int, probability: xr.DataArray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The units mapped at both dates, which of them gained cropland, and their naive ranking.

    Worked out here from the files and the output's georeferencing, apart from gengdi's own code.
    """
    before, after = read(map_path(case, start)), read(map_path(case, end))
    rows, columns = at = np.nonzero(~before.mask & ~after.mask)
    with rasterio.open(map_path(case, start)) as file:
        to_units = pyproj.Transformer.from_crs(file.crs, probability.rio.crs, always_xy=True)
        places = to_units.transform(*(file.transform @ (columns + 0.5, rows + 0.5)))
    columns, rows = (index.astype(int) for index in ~probability.rio.transform() @ places)
    units, unit = np.unique(rows * probability.shape[1] + columns, return_inverse=True)
    is_open = before.data != cropland
    gained = np.bincount(unit, (is_open & (after.data == cropland))[at]) > 0
    beside = uniform_filter((~is_open).astype(float), 3) * is_open
    return units, gained, np.bincount(unit, beside[at]) / np.bincount(unit)


def rows(model: str, seeds: Sequence[int]) -> Iterator[list[str]]:
    yield [
        "case",
        "random",
        "beside cropland",
        model,
        "expected / observed area on blocks",
    ]
    for case, years, test, settings in CASES:
        section, precisions, ratios = land(case, years), [], []
        for seed in seeds:
            project = {"seed": seed, "land": section, "reserve": settings | {"model": model}}
            reserve = gengdi.compute(project).reserve
            probabilities = reserve.probability()
            units, gained, beside = observed_inflow(
                case, years[-1], test, section["cropland"], probabilities
            )
            precisions.append(average_precision_score(gained, probabilities.values.ravel()[units]))
            ratios.append(reserve.blocks.expected_ha / reserve.blocks.observed_ha)
        spread = f" ({min(precisions):.3f} to {max(precisions):.3f})" if len(seeds) > 1 else ""
        yield [
            f"`{case}` {', '.join(map(str, years))} to {test}, {reserve.units.kind}",
            f"{gained.mean():.3f}",
            f"{average_precision_score(gained, beside):.3f}",
            f"{np.mean(precisions):.3f}{spread}",
            f"{np.mean(ratios):.3f}",
        ]
