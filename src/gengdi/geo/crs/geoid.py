"""The geoid's height above the ellipsoid: NGA's EGM96, in whole metres at whole degrees."""

from importlib.resources import files

import numpy as np
from scipy.ndimage import map_coordinates


def geoid_height_m(longitude: float, latitude: float) -> float:
    with files("gengdi.geo.crs").joinpath("egm96.npz").open("rb") as file:
        heights = np.load(file)["metres"].astype(float)
    return float(map_coordinates(heights, [[90 - latitude], [(longitude + 180) % 360]], order=1)[0])
