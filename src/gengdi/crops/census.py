"""The crops step: learn from labels, test, map an image, and count the areas."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gengdi.crops.areas import Areas, measure
from gengdi.crops.channels import Channels
from gengdi.crops.class_map import CropMap
from gengdi.crops.coverage import StudyArea
from gengdi.crops.examples import Examples, Model
from gengdi.crops.gather import ClassReader
from gengdi.crops.holdout import Role
from gengdi.crops.mapper import Mapper
from gengdi.crops.mapping import Rasters, map_image
from gengdi.crops.models import part_of
from gengdi.crops.patches import sieved
from gengdi.crops.reference import Reference
from gengdi.crops.validation import Validation, on_area, on_blocks
from gengdi.geo.ground import Ground
from gengdi.geo.image import Image
from gengdi.geo.legend import NO_CLASS, Legend
from gengdi.geo.masks import MaskReader
from gengdi.geo.tiles import Tile
from gengdi.geo.write import to_data_array, with_codes
from gengdi.geo.zoning import Zoning
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.confusion import Confusion
from gengdi.learn.curve import Curve
from gengdi.learn.kept import Kept, contents
from gengdi.notes import Note, Notes

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Learning:
    name: str
    module: str
    """In `models`."""
    examples: Examples
    options: Any
    """A network's `Schedule`, or a user's estimator."""
    legend: Legend
    shape: tuple[int, int]
    pixel_m: float | None

    @property
    def channels(self) -> Channels:
        return self.examples.channels

    @property
    def commonest(self) -> int:
        return int(np.bincount(self.examples.untested.ravel())[:NO_CLASS].argmax())


@dataclass(frozen=True)
class CropPlan:
    model: Learning | Mapper
    image: Image
    """To map, with the model's bands in their order."""
    area: StudyArea
    test: tuple[ClassReader, list[Tile]] | None
    """A separate area's labels, and the tiles that hold any."""
    least_patch_pixels: int
    outlined: list[int]
    reference: Reference | None
    official_ha: dict[int, float]
    gap_estimate: Note | None = None
    """The check's note on what cannot be mapped, which the run replaces by the count."""

    @property
    def zoning(self) -> Zoning:
        return self.area.zoning

    @property
    def inside(self) -> MaskReader | None:
        return self.area.boundary

    @cached_property
    def contents(self) -> list[list[str]]:
        """A fingerprint of every pixel of the image and the boundary."""
        readers = self.image.read, self.inside
        return [contents(read, self.image.shape) for read in readers if read]


@dataclass(frozen=True)
class Census:
    plan: CropPlan
    mapper: Mapper
    curve: Curve | None
    test: Validation | None
    rasters: Rasters
    classes: CropMap
    areas: Areas

    @property
    def scores(self) -> pd.DataFrame:
        """Per class, on held-out labels."""
        legend = self.mapper.legend
        own = self.test.scores if self.test else Confusion(np.zeros((len(legend),) * 2, int))
        scores = {name: getattr(own, name) for name in ("precision", "recall", "f1")}
        columns = {"class": legend.codes, "name": legend.names, "pixels": own.matrix.sum(1)}
        mapped = {
            f"mapped_as_{code}": row for code, row in zip(legend.codes, own.matrix.T, strict=True)
        }
        return pd.DataFrame(columns | scores | mapped)

    def map(self) -> "xr.DataArray":
        """The class codes. This holds the whole map in memory, as a run does not."""
        codes, nodata = with_codes(self.rasters.classes[:, :], self.mapper.legend)
        return to_data_array(codes, self.classes.grid, nodata, "class")

    def confidence(self) -> "xr.DataArray":
        """In percent."""
        return to_data_array(
            self.rasters.confidence[:, :], self.classes.grid, NO_CLASS, "confidence"
        )


def _learn(
    learning: Learning, checkpoints: Checkpoints
) -> tuple[Mapper, dict[str, Mapper], Curve | None, Validation | None]:
    """The final model, the baselines, and the test on blocks."""
    examples, module = learning.examples, learning.module

    def mapper(name: str, model: Model) -> Mapper:
        return Mapper(name, model, examples.channels, learning.legend, learning.pixel_m)

    def train() -> tuple[Model, dict[str, Model], Curve | None, Validation | None]:
        fitted = part_of(module, "fit")(examples, learning.options, checkpoints)
        naive, test = {}, None
        if module != "forest":
            naive["forest"] = part_of("forest", "grow")(examples, examples.untested)
        if examples.has(Role.TEST):
            others = {name: mapper(name, own) for name, own in naive.items()}
            tested = mapper(learning.name, fitted.tested)
            test = on_blocks(tested, others, learning.commonest, examples, learning.shape)
        return fitted.final, naive, fitted.curve, test

    final, naive, curve, test = checkpoints.kept.result(
        "crops", "crop model", lambda: (module, learning.options, examples, learning.shape), train
    )
    baselines = {name: mapper(name, own) for name, own in naive.items()}
    return mapper(learning.name, final), baselines, curve, test


def _map(mapper: Mapper, plan: CropPlan, kept: Kept) -> Rasters:
    rasters = kept.result(
        "crops",
        "crop map",
        lambda: (mapper.model, mapper.channels, plan.contents),
        lambda: map_image(mapper, plan.image, plan.inside),
    )
    if plan.least_patch_pixels > 1:
        return replace(rasters, classes=sieved(rasters.classes, plan.least_patch_pixels))
    return rasters


def take_census(plan: CropPlan, checkpoints: Checkpoints, notes: Notes) -> Census:
    mapper, curve, test, commonest = plan.model, None, None, None
    baselines: dict[str, Mapper] = {}
    if isinstance(learning := mapper, Learning):
        _ = plan.contents  # Damage anywhere in the image shows here, before the training.
        (mapper, baselines, curve, test), commonest = (
            _learn(learning, checkpoints),
            learning.commonest,
        )
    assert isinstance(mapper, Mapper)
    rasters = _map(mapper, plan, checkpoints.kept)
    classes = CropMap(plan.image.grid, mapper.legend, rasters.classes)
    if plan.test:
        test = on_area(classes, baselines, commonest, plan.image, *plan.test)
    if plan.test and test is None:
        notes.add(
            "No test label lies on a mapped pixel, so the map is not scored.",
            "检验标注均不在有效像元上，未计算精度。",
        )
    if plan.gap_estimate and plan.gap_estimate in notes:
        notes.remove(plan.gap_estimate)
    areas = measure(classes, plan.area, plan.reference, plan.official_ha, notes)
    return Census(plan, mapper, curve, test, rasters, classes, areas)


def pixel_size_m(image: Image) -> float | None:
    ground = Ground(image.grid)
    return float(np.sqrt(np.prod(ground.cell_size_m))) if ground.has_scale else None
