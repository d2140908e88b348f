"""Whether an image's values are of the kind that a model has learned from."""

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.crops.imagery.channels import Channels
from gengdi.geo.io.image import Image, glimpses, some_pixels
from gengdi.geo.io.scenes.sentinel2 import ADDED, PER_REFLECTANCE
from gengdi.runtime.tiles import map_jobs

MAX_BRIGHTER, MAX_COARSER = 3, 1.5  # times
MAX_REFLECTANCE = 2.5

Percentiles = NDArray[np.float64]
"""The 2nd, 50th and 98th, with a column per band."""


def percentiles_of(image: Image, few: bool) -> Percentiles:
    """With `few`, from nine places, unless they are all nodata."""
    tiles = glimpses(image.shape, most=3) if few else []
    parts = [values[:, ~np.isnan(values[0])] for values in map_jobs(image.read, tiles)]
    pixels = np.hstack(parts) if any(part.size for part in parts) else some_pixels(image)
    return np.percentile(pixels, [2, 50, 98], axis=1)


def _added(values: Percentiles) -> float:
    """Sentinel-2's offset in the unit of these values."""
    return ADDED / PER_REFLECTANCE if np.median(values[2]) < MAX_REFLECTANCE else ADDED


def _is_raised(brighter: Percentiles, darker: Percentiles) -> bool:
    """Whether the two differ by Sentinel-2's offset.

    That lifts every band alike, where haze lifts blue the most and the infrared hardly at all. The
    darkest pixels of the darkest bands tell best, as they change the least with the season.
    """
    added = _added(darker)
    rise = (brighter - darker) / added
    darkest = rise[0, np.argsort(darker[1])[:3]]
    return bool(
        brighter[0].min() > 0.85 * added
        and darker[0].min() < 2.5 * added
        and darkest.min() > 0.75
        and np.median(darkest) < 1.5
        and rise.min(0).max() < 2
        and np.mean(rise.max(0) > 0.5) >= 0.8
    )


def offset_between(here: Percentiles, channels: Channels) -> float:
    """What to add to an image if Sentinel-2's offset sets it apart from the training image."""
    there = np.transpose(channels.typical)
    if _is_raised(here, there):
        return -_added(there)
    return _added(here) if not channels.offset_known and _is_raised(there, here) else 0


def offset_error(offset: float, is_applied: bool) -> InputError:
    """`is_applied` says that the product's metadata has taken its own offset out of the image."""
    setting = 0 if is_applied else offset
    return InputError(
        f"its values lie about {abs(offset):g} {'below' if offset > 0 else 'above'} the training "
        f"image's in every band. Sentinel-2 has added that much since January 2022, and "
        f"{'the training image' if offset > 0 else 'this file'} has no metadata that tells of it. "
        f"To bring both to one scale, give this image as {{ path = …, offset = {setting:g} }}. "
        + (
            f"Or train again with offset = {-offset:g} on the training image"
            if is_applied
            else "If the difference is real, write offset = 0"
        )
    )


def check_offset_was_there(values: Percentiles) -> None:
    """Some programs take the offset out, and still copy the metadata that tells of it."""
    if values[0].min() < -ADDED / 2:
        raise InputError(
            f"its metadata gives an offset, which takes its values down to {values[0].min():.0f}. "
            "If that offset has been applied already, give it as { path = …, offset = 0 }"
        )


def check_scale(name: str, here: Percentiles, channels: Channels, notes: Notes) -> None:
    there = np.transpose(channels.typical)
    ratios = (abs(here).max(0) + 1e-30) / (abs(there).max(0) + 1e-30)
    middles = (abs(here[1]) + 1e-30) / (abs(there[1]) + 1e-30)
    # Clouds raise the highest values alone, and water lowers the usual ones alone.
    apart = np.minimum(abs(np.log(ratios)), abs(np.log(middles)))
    if np.median(apart) > np.log(MAX_BRIGHTER) or apart.max() > np.log(10 * MAX_BRIGHTER):
        band = int(apart.argmax())
        raise InputError(
            f"its values are on another scale than the training image's: {channels.bands[band]} "
            f"runs from {here[0, band]:.4g} to {here[2, band]:.4g}, against {there[0, band]:.4g} "
            f"to {there[2, band]:.4g}. Prepare both alike, or give it as {{ path = …, scale = … }}"
        )
    beyond = (here[1] < there[0]) | (here[1] > there[2])
    if names := listing(np.array(channels.bands)[beyond]):
        notes.add(
            f"{name}: the usual value of {names} lies beyond what was learned from. The "
            "season, the haze or the sensor may differ; check the map in the field.",
            f"{name}：{names} 的中位数超出训练样本的范围，季相、大气或传感器可能不同，请实地核查。",
        )


def note_pixel_sizes(name: str, here_m: float | None, there_m: float | None, notes: Notes) -> None:
    if here_m and there_m and not 1 / MAX_COARSER < here_m / there_m < MAX_COARSER:
        notes.add(
            f"{name} has pixels of {here_m:.3g} m, and the model learned from {there_m:.3g} m. Its "
            "scores do not hold for this map.",
            f"{name} 的像元为 {here_m:.3g} 米，"
            f"而模型学习自 {there_m:.3g} 米的影像，其精度不适用于本图。",
        )
