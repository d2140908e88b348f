"""Opening a satellite product, in reflectance if it can be calibrated."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gengdi.crops.prepare import gaofen, landsat
from gengdi.crops.prepare.reflectance import Calibration, haze_of
from gengdi.crops.prepare.settings import PrepareSettings
from gengdi.crops.settings import band_name
from gengdi.errors import InputError, about, listing
from gengdi.geo.image import Image, open_image, stacked
from gengdi.geo.layers import layer_name
from gengdi.geo.settings import Layer
from gengdi.notes import Notes


def _landsat(settings: PrepareSettings) -> tuple[Image, Calibration, bool]:
    product = landsat.read_landsat(settings.image.path, settings.irradiance)
    if settings.gains or settings.offsets:
        raise InputError("holds its own calibration, so remove `gains` and `offsets`")
    bands = [open_image(Layer(path=path), path.name) for path in product.files.values()]
    # Landsat's fill is 0, whatever a file declares.
    image = stacked(bands, settings.image.path.name)
    image = image.mapped(lambda values: np.where((values > 0).all(0), values, np.nan))
    image = replace(image, bands=tuple(product.files), whole_numbers=True)
    return image, product.calibration, product.at_surface


def _metadata(settings: PrepareSettings) -> Path | None:
    path = settings.image.path
    if settings.metadata or not isinstance(path, Path):
        return settings.metadata
    return next(filter(gaofen.is_gaofen, map(path.with_suffix, (".xml", ".XML"))), None)


def _other(settings: PrepareSettings, notes: Notes) -> tuple[Image, Calibration | None]:
    with about(name := layer_name(settings.image, "image")):
        image = open_image(settings.image, name, (settings.bands and len(settings.bands)) or None)
        image = replace(image, bands=tuple(map(band_name, image.bands)))
        for key in ("gains", "offsets", "irradiance"):
            if (own := getattr(settings, key)) and len(own) != len(image.bands):
                raise InputError(f"has {len(image.bands)} bands, and `{key}` has {len(own)} values")
        if (path := _metadata(settings)) is None:
            if settings.gains or settings.reflectance:
                raise InputError("needs its XML file for reflectance; give it as `metadata`")
            return image, None
    with about(path.name):
        product = gaofen.read_gaofen(path)
        if product.bands != len(image.bands):
            raise InputError(f"describes {product.bands} bands, and {name} has {len(image.bands)}")
        image = replace(image, bands=gaofen.BANDS) if product.bands == 4 else image
        return image, None if settings.reflectance is False else product.calibration(
            settings, notes
        )


def open_scene(settings: PrepareSettings, notes: Notes) -> tuple[Image, bool]:
    """The image, and whether it is in reflectance."""
    calibration: Calibration | None
    at_surface = False
    if landsat.is_mtl(settings.image.path):
        with about(settings.image.path.name):
            image, calibration, at_surface = _landsat(settings)
    else:
        image, calibration = _other(settings, notes)
    with about(image.name):
        if settings.bands and len(settings.bands) != len(image.bands):
            raise InputError(
                f"has {len(image.bands)} bands, and `bands` names {len(settings.bands)}"
            )
        named = replace(image, bands=tuple(settings.bands or image.bands))
        if calibration is None or settings.reflectance is False:
            return named, False
        haze = haze_of(calibration.applied_to(image), settings.dark_object and not at_surface)
    if haze.any():
        notes.add(
            f"Haze taken from each band's reflectance: {listing(f'{own:.4f}' for own in haze)}.",
            f"各波段反射率扣除的程辐射：{listing(f'{own:.4f}' for own in haze)}。",
        )
    return Calibration(calibration.gains, calibration.offsets - haze).applied_to(named), True
