"""Whether an image is of the kind that a model has learned from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gengdi.crops.channels import Channels
from gengdi.crops.settings import BAND_NAMES, ImageLayer, band_name
from gengdi.errors import InputError, listing
from gengdi.geo.image import Image, some_pixels
from gengdi.notes import Notes

MOST_BRIGHTER, MOST_COARSER = 3, 1.5  # times


def with_bands(image: Image, layer: ImageLayer, stated: Sequence[str] | None) -> Image:
    """Under the stated names, which may not contradict the file's own; and scaled."""
    own = [band_name(name) for name in image.bands]
    if stated is None and (not all(own) or len(set(own)) < len(own)):
        raise InputError(
            f"needs `bands`: the names of its {len(own)} bands in file order, such as blue, green, "
            "red, nir"
        )
    names = list(stated or own)
    if len(names) != len(own):
        raise InputError(f"has {len(own)} bands, and {len(names)} are expected: {listing(names)}")
    known = {*BAND_NAMES, *names}
    if any(
        a != b and a in known and (b in BAND_NAMES or a in names)
        for a, b in zip(own, names, strict=True)
    ):
        raise InputError(
            f"calls its bands {listing(own)}, and {listing(names)} are expected. Give their order "
            "in the file as { path = …, bands = […] }"
        )
    if (layer.scale, layer.offset) != (1, 0):
        image = image.mapped(lambda values: values * layer.scale + layer.offset)
    return replace(image, bands=tuple(names))


def like_training(image: Image, channels: Channels, notes: Notes) -> Image:
    """With the model's bands, in their order. Raises if their values are on another scale."""
    if missing := [name for name in channels.bands if name not in image.bands]:
        raise InputError(
            f"lacks {listing(missing)}; the model learned from {listing(channels.bands)}"
        )
    if list(image.bands) != channels.bands:
        order = [image.bands.index(name) for name in channels.bands]
        image = replace(image.mapped(lambda values: values[order]), bands=tuple(channels.bands))
    here, there = (
        np.percentile(some_pixels(image), [2, 50, 98], axis=1),
        np.transpose(channels.typical),
    )
    ratios = (abs(here).max(0) + 1e-30) / (abs(there).max(0) + 1e-30)
    middles = (abs(here[1]) + 1e-30) / (abs(there[1]) + 1e-30)
    # Clouds raise the highest values alone, and water lowers the usual ones alone.
    apart = np.minimum(abs(np.log(ratios)), abs(np.log(middles)))
    if np.median(apart) > np.log(MOST_BRIGHTER) or apart.max() > np.log(10 * MOST_BRIGHTER):
        band = int(apart.argmax())
        raise InputError(
            f"its values are on another scale than the training image's: {channels.bands[band]} "
            f"runs from {here[0, band]:.4g} to {here[2, band]:.4g}, against {there[0, band]:.4g} "
            f"to {there[2, band]:.4g}. Prepare both alike, or give it as {{ path = …, scale = … }}"
        )
    beyond = (here[1] < there[0]) | (here[1] > there[2])
    if names := listing(np.array(channels.bands)[beyond]):
        notes.add(
            f"{image.name}: the usual value of {names} lies beyond what was learned from. The "
            "season, the haze or the sensor may differ; check the map in the field.",
            f"{image.name}：{names} 的中位数超出训练样本的范围，"
            "季相、大气或传感器可能不同，请实地核查。",
        )
    return image


def note_pixel_sizes(name: str, here_m: float | None, there_m: float | None, notes: Notes) -> None:
    if here_m and there_m and not 1 / MOST_COARSER < here_m / there_m < MOST_COARSER:
        notes.add(
            f"{name} has pixels of {here_m:.3g} m, and the model learned from {there_m:.3g} m. Its "
            "scores do not hold for this map.",
            f"{name} 的像元为 {here_m:.3g} 米，"
            f"而模型学习自 {there_m:.3g} 米的影像，其精度不适用于本图。",
        )
