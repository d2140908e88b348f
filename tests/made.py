"""Small synthetic layers and projects for the tests."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine
from scipy.ndimage import gaussian_filter

import gengdi
from gengdi.balance.ledger import Ledger
from gengdi.balance.pipeline import UpstreamResults, compute_balance
from gengdi.land.exchange import Draws, ScenarioForecast

# On the central meridian of a Gauss-Krüger zone, where a 100 m cell is 1 ha to six digits.
CRS = "EPSG:4547"
WEST, NORTH, CELL = 500_000, 3_400_000, 100
TRANSFORM = Affine(CELL, 0, WEST, 0, -CELL, NORTH)
NAMES = {1: "cropland", 2: "grass", 3: "built"}


def raster(path, values, *, nodata=None, crs=CRS, transform=TRANSFORM, driver="GTiff", **options):
    bands = np.asarray(values).reshape(-1, *np.shape(values)[-2:])
    count, height, width = bands.shape
    profile = {"crs": crs, "transform": transform, "nodata": nodata, "dtype": bands.dtype}
    with rasterio.open(path, "w", driver, width, height, count, **profile, **options) as file:
        file.write(bands)
    return path


def read(path):
    with rasterio.open(path) as file:
        return file.read(1, masked=True)


def box(top, left, bottom, right):
    """A rectangle of cells."""
    return shapely.box(*TRANSFORM @ (left, bottom), *TRANSFORM @ (right, top))


def shapes(geometries, crs=CRS, **fields):
    return gpd.GeoDataFrame(fields, geometry=list(geometries), crs=crs)


def noise(shape, size, seed):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), size)
    return field / field.std()


def county(shape=(40, 50), dates=3):
    """Maps in which towns grow where a driver is high, and grass is ploughed beside cropland."""
    driver = noise(shape, 3, 1)
    land = np.where(noise(shape, 2, 2) > 0.3, 2, 1).astype(np.uint8)
    land[driver > np.quantile(driver, 0.97)] = 3
    maps = {}
    for date in range(dates):
        maps[2000 + 5 * date] = land.copy()
        suitabilities = {(1, 3): driver, (2, 1): 4 * gaussian_filter((land == 1) * 1.0, 1)}
        for (source, target), suitability in suitabilities.items():
            score = np.where(
                land == source, suitability + 0.15 * noise(shape, 0, 10 + date), -np.inf
            )
            land.ravel()[np.argsort(-score, axis=None)[: land.size // 25]] = target
    return maps, driver.astype(np.float32)


def project(folder, maps=None, **land):
    """A project of the county, or of these maps (arrays or layers), that runs `change` quickly."""
    maps = county()[0] if maps is None else maps
    layers = {
        year: raster(folder / f"lu{year}.tif", layer) if isinstance(layer, np.ndarray) else layer
        for year, layer in maps.items()
    }
    return {"land": {"maps": layers} | land, "change": {"years": 2020, "model": "logistic"}}


def soil_samples(count=60, seed=0):
    """Synthetic samples on the county's 40 x 50 cells, and the heights that they follow."""
    rng, heights = np.random.default_rng(seed), 100 + 20 * noise((40, 50), 2, 3)
    rows, columns = rng.uniform(0, [[40], [50]], (2, count))
    x, y = np.round(TRANSFORM @ (columns, rows), 2)
    sampled = heights[rows.astype(int), columns.astype(int)]
    om = np.round(sampled / 5 + columns / 10 + rng.normal(0, 0.5, count), 2)
    return pd.DataFrame({"x": x, "y": y, "om": om}), heights.astype(np.float32)


def soil_project(points, **soil):
    return {"soil": {"points": points, "target": "om", "crs": CRS, "model": "kriging"} | soil}


BANDS = ["blue", "green", "red", "nir"]
SPECTRA = np.array([[300, 600, 400, 3900], [450, 900, 800, 3300], [850, 1150, 1400, 2200]])


def scene(shape=(96, 128), seed=0):
    """A synthetic image of fields of 8 x 8 pixels, and their classes 0, 1 and 2."""
    rng = np.random.default_rng(seed)
    fields = rng.integers(3, size=(shape[0] // 8 + 1, shape[1] // 8 + 1), dtype=np.uint8)
    classes = np.kron(fields, np.ones((8, 8), np.uint8))[: shape[0], : shape[1]]
    return (SPECTRA.T[:, classes] * rng.normal(1, 0.08, (4, *shape))).astype(np.uint16), classes


def crop_project(folder, image=None, labels=None, **crops):
    """Of the scene, or of these arrays or layers, with the forest."""
    layers = {"image": image, "labels": labels}
    for (name, layer), default in zip(layers.items(), scene(), strict=True):
        layer = default if layer is None else layer
        if isinstance(layer, np.ndarray):
            layer = raster(folder / f"{name}.tif", layer, nodata=255 if name == "labels" else None)
        layers[name] = layer
    return {"crops": layers | {"bands": BANDS, "model": "forest"} | crops}


def exact_draws(zones):
    """Draws of the true loss and gain that are all as on the map."""
    return lambda year: Draws(*np.ones((2, 1, len(zones.names))))


def account_of(inputs, end, scores=None, closed=None, draws=None, later=None, **overlays):
    """The account for a map of 2020 that is given as positions in the legend."""
    scores = np.ones(end.shape) if scores is None else scores
    closed = np.zeros(end.shape, bool) if closed is None else closed
    maps = {2020: end} | ({} if later is None else {2030: later})
    scenario = ScenarioForecast("plan", maps, closed, draws or exact_draws(inputs.zones))
    return compute_balance(
        Ledger(inputs.land, inputs.zones, inputs.balance.ledger.parameters),
        UpstreamResults([scenario], inputs.screen, scores, **overlays),
    )


def parcels(classes, codes, **fields):
    """A land survey's layer with one parcel per cell. `codes` is each class's DLBM."""
    cells = [box(row, column, row + 1, column + 1) for row, column in np.ndindex(classes.shape)]
    columns = {name: np.ravel(values) for name, values in fields.items()}
    return shapes(cells, DLBM=[codes[index] for index in classes.ravel()], **columns)


def codes(land, year):
    """A land map as gengdi understood it, with -1 for nodata."""
    table = np.full(256, -1)
    table[: len(land.legend)] = land.legend.codes
    return table[land.maps[year]]


def whole(cells):
    return cells[:, :]


def notes_text(inputs):
    return "\n".join(note.en for note in inputs.notes)


def refusal(keys):
    with pytest.raises(gengdi.InputError) as caught:
        gengdi.check(keys)
    return str(caught.value)
