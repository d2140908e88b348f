"""Reading and checking what `[crops]` names, into the step's plan."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gengdi.core.errors import InputError
from gengdi.core.notes import Notes
from gengdi.core.text import fold
from gengdi.crops.areas.coverage import StudyArea, estimate_unmapped, study_area
from gengdi.crops.areas.reference import read_reference
from gengdi.crops.imagery.channels import Channels
from gengdi.crops.imagery.compatibility import note_pixel_sizes
from gengdi.crops.imagery.source import ImageSource
from gengdi.crops.legend import positions_of
from gengdi.crops.mapping.trained_model import Mapper
from gengdi.crops.plan import CropPlan, Learning, pixel_size_m
from gengdi.crops.settings import CropSettings, ImageLayer
from gengdi.crops.training.gather import ClassReader, class_reader
from gengdi.crops.training.plan import (
    IsLearned,
    check_unlearned,
    learned_places,
    plan_learning,
    without_learned,
)
from gengdi.geo.crs.georeference import Georeferencer
from gengdi.geo.grid import Grid, is_georeferenced, overview_of, shape_of
from gengdi.geo.io.image import Image
from gengdi.geo.io.labels import Labels, open_labels, read_labels
from gengdi.geo.io.layers import Opened, files_of, layer_name, layer_place, open_layer
from gengdi.geo.io.raster import Raster
from gengdi.geo.legend import Legend
from gengdi.geo.masks import MaskReader, mask_reader, window_of_area
from gengdi.geo.overhang import Boundary
from gengdi.geo.resample import cut
from gengdi.geo.settings import Layer
from gengdi.geo.zoning import read_zoning, whole_region
from gengdi.land.exchange import PlannedCropMap
from gengdi.land.reader import Reader
from gengdi.runtime.tiles import Tile


class CropInputs:
    """Each input is checked as far as those that it depends on could be read."""

    def __init__(self, settings: CropSettings, read: Reader) -> None:
        self._read, self._project, self._settings = read, read.project, settings
        self._notes, self._problems = read.notes, read.problems

    def named_layers(self) -> Sequence[tuple[str, Layer]]:
        """None is opened with the other steps' layers, as the image places them."""
        return ()

    @contextmanager
    def _reading(self, layer: Layer, key: str) -> Iterator[str]:
        """Yields the layer's name. Faults go to the problems."""
        name = layer_name(layer, key)
        with self._problems.collect(layer_place(layer, key)):
            with suppress(InputError):  # the layer's reader tells of a pattern that matches nothing
                self._read.files += files_of(layer)
            yield name

    def _place(self, layer: Opened, beside: Opened) -> Opened:
        return Georeferencer([beside, layer], self._project.land, self._notes).place(layer)

    def _image(
        self, layer: ImageLayer, key: str, bands: Sequence[str] | None, channels: Channels | None
    ) -> tuple[ImageSource, Image] | None:
        with self._reading(layer, key) as name:
            source = ImageSource.open(layer, name, layer.bands or bands, channels, self._notes)
            pixel_size_m(image := source.image(self._notes))
            return source, image
        return None

    def _placed(self, image: Image, beside: Opened | None) -> Image:
        """An image without a coordinate system may take that of its labels."""
        placed = self._place(image.band(0), beside or image.band(0))
        assert isinstance(placed, Raster)
        return replace(image, grid=placed.grid)

    def _labels(
        self, layer: Layer, name: str, image: Image, part: Grid | None = None
    ) -> tuple[Image, Labels]:
        """On the image's grid, or on a part of it."""
        opened = open_labels(layer, name, image.grid, self._notes)
        try:
            image = self._placed(image, opened)
        except InputError as error:
            raise InputError(f"the image {image.name} {error}") from None
        opened, named = self._place(opened, image.band(0)), self._settings.classes
        if (
            isinstance(opened, Raster)
            and opened.shape != image.shape
            and not is_georeferenced(opened.grid)
        ):
            raise InputError(f"has no georeferencing, and another shape than {image.name}")
        return image, read_labels(opened, layer, part or image.grid, named, self._notes)

    def _weights(self) -> Path | None:
        settings = self._settings
        if settings.weights and settings.model == "upernet":
            from gengdi.crops.network.pretrained import find_weights, read_weights

            with self._problems.collect("crops.weights"):
                path = find_weights(settings.weights, settings.backbone)
                read_weights(path, settings.backbone)
                return path
        return None

    def _test(
        self, image: Image, grid: Grid, legend: Legend, learned: IsLearned | None
    ) -> tuple[ClassReader, list[Tile]] | None:
        if layer := self._settings.test_labels:
            with self._reading(layer, "crops.test_labels") as name:
                _, labels = self._labels(layer, name, image, grid)
                labels = labels.by_name(legend.names)
                positions_of(legend, labels.texts.values())
                test = class_reader(labels, legend), list(labels.sheets)
                return without_learned(*test, learned, self._notes) if learned else test
        return None

    def _learning(
        self, source: ImageSource | None, image: Image | None, weights: Path | None
    ) -> tuple[Learning, Image] | None:
        """And the image, which may have taken the labels' coordinate system."""
        settings, seed = self._settings, self._project.seed
        assert settings.labels
        with self._reading(settings.labels, "crops.labels") as name:
            if source and image:
                image, labels = self._labels(settings.labels, name, image)
                learning = plan_learning(
                    source, image, labels, settings, weights, seed, self._notes
                )
                return learning, image
            if missing := [path for path in files_of(settings.labels) if not path.exists()]:
                raise InputError(f"no such file: {missing[0]}")
        return None

    def _boundary(self, whole: Image) -> tuple[Image, MaskReader | None, Boundary | None]:
        """The part of the image to map, and the cells of it that count."""
        if layer := self._settings.boundary:
            with self._reading(layer, "crops.boundary") as name:
                opened = self._place(open_layer(layer, name, self._notes), whole.band(0))
                image = whole
                if is_georeferenced(whole.grid):
                    image = cut(whole, window_of_area(opened, layer, whole.grid))
                coarse, _ = overview_of(image.grid)
                overview = Tile(0, 0, *shape_of(coarse))
                if not mask_reader(opened, layer, coarse, Notes())(overview).any():
                    raise InputError("leaves nothing of the image. Check its coordinate system")
                inside = mask_reader(opened, layer, image.grid, self._notes)
                if not _has_data(image, inside):
                    raise InputError(f"lies wholly where {image.name} has no data")
                return image, inside, (opened, layer)
        return whole, None, None

    def _study_area(self, whole: Image) -> tuple[Image, StudyArea]:
        image, inside, boundary = self._boundary(whole)
        zoning, zones = whole_region(self._project.name, image.grid), None
        if layer := self._project.zones:
            with self._reading(layer, "zones") as name:
                opened = self._place(open_layer(layer, name, self._notes), whole.band(0))
                zoning, zones = read_zoning(opened, layer, image.grid, self._notes), (opened, layer)
        return image, study_area(image.grid, zoning, inside, zones, boundary)

    def plan(self) -> CropPlan | None:
        """None if there are faults, which go to the problems."""
        settings, notes, weights = self._settings, self._notes, self._weights()
        model: Learning | Mapper | None = None
        if settings.trained:
            with self._reading(Layer(path=settings.trained), "crops.trained"):
                model = Mapper.load(settings.trained)
        layer, key = settings.image, "crops.image"
        opened = self._image(layer, key, settings.bands, model.channels if model else None)
        source, first = opened or (None, None)
        if settings.labels:
            model, first = self._learning(source, first, weights) or (None, first)
        if settings.predict:
            layer, key = settings.predict, "crops.predict"
            bands = None if model else first.bands if first else settings.bands
            opened = self._image(layer, key, bands, model.channels if model else None)
        if not (model and opened and first):
            return None
        source, whole = opened if settings.predict else (opened[0], first)
        if is_other := bool(settings.predict or settings.trained):
            with self._reading(layer, key):
                whole = self._placed(whole, None)
        image, area = self._study_area(whole)
        estimate = None
        with self._reading(layer, key):
            if is_other:
                source.check_like_training(image, model.channels, notes)
                note_pixel_sizes(image.name, pixel_size_m(image), model.pixel_m, notes)
            if estimate := estimate_unmapped(image, area, source.is_slow):
                notes.append(estimate)
        # Two images without a coordinate system may well share made-up coordinates.
        same = layer.paths == settings.image.paths and (
            bool(layer.paths) or layer.path is settings.image.path
        )
        learned = None
        if isinstance(model, Learning) and (same or (image.grid.crs and first.grid.crs)):
            learned = learned_places(image, first, model)
        plan = self._mapping(model, whole, image, area, learned)
        self._read.exchange.put(PlannedCropMap(image.grid))
        return replace(plan, is_preset=bool(settings.preset), gap_estimate=estimate)

    def _mapping(
        self,
        model: Learning | Mapper,
        whole: Image,
        image: Image,
        area: StudyArea,
        learned: IsLearned | None,
    ) -> CropPlan:
        settings, notes, legend = self._settings, self._notes, model.legend
        reference, outlined, official = None, [], {}
        if settings.reference:
            with self._reading(settings.reference, "crops.reference") as name:
                reference = read_reference(settings.reference, name, image.grid, legend, notes)
                if learned:
                    check_unlearned(reference, learned, image.shape)
        with self._problems.collect("crops.fields"):
            every = [fold(each) for each in settings.fields] == ["all"]
            outlined = list(range(len(legend))) if every else positions_of(legend, settings.fields)
        with self._problems.collect("crops.official_ha"):
            positions = positions_of(legend, settings.official_ha)
            official = dict(zip(positions, settings.official_ha.values(), strict=True))
        if (pixel_m := pixel_size_m(image)) is None and (settings.min_patch_m2 or official):
            self._problems.add(
                f"{image.name}: has no pixel size, which areas need. Georeference it"
            )
        least = math.ceil(settings.min_patch_m2 / (pixel_m or 1) ** 2 - 0.01)
        test = self._test(whole, image.grid, legend, learned)
        return CropPlan(model, image, area, test, least, sorted(set(outlined)), reference, official)


def _has_data(image: Image, inside: MaskReader) -> bool:
    """Reads only until it finds some."""
    band, (height, width) = image.band(0), image.shape
    corners = ((top, left) for top in range(0, height, 1024) for left in range(0, width, 1024))
    tiles = (Tile(top, left, top + 1024, left + 1024).clipped(image.shape) for top, left in corners)
    return any(
        (own := inside(tile)).any() and np.isfinite(band.read(tile)[own]).any() for tile in tiles
    )
