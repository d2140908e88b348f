"""The crops step: learn from labels, test, map an image, and count the areas."""

from dataclasses import replace

from gengdi.core.notes import Notes
from gengdi.crops.areas.tables import measure
from gengdi.crops.class_map import CropMap
from gengdi.crops.mapping.prediction import Rasters, map_image
from gengdi.crops.mapping.scoring import Validation, on_area, on_blocks
from gengdi.crops.mapping.sieve import sieved
from gengdi.crops.mapping.trained_model import Mapper
from gengdi.crops.models import part_of
from gengdi.crops.plan import CropPlan, Learning
from gengdi.crops.result import CropResult
from gengdi.crops.training.data import Model
from gengdi.crops.training.holdout import Role
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.nn.curve import Curve
from gengdi.runtime.cache import ResultCache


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

    final, naive, curve, test = checkpoints.cache.result(
        "crops", "crop model", lambda: (module, learning.options, examples, learning.shape), train
    )
    baselines = {name: mapper(name, own) for name, own in naive.items()}
    return mapper(learning.name, final), baselines, curve, test


def _map(mapper: Mapper, plan: CropPlan, cache: ResultCache) -> Rasters:
    rasters = cache.result(
        "crops",
        "crop map",
        lambda: (mapper.model, mapper.channels, plan.contents),
        lambda: map_image(mapper, plan.image, plan.inside),
    )
    if plan.least_patch_pixels > 1:
        return replace(rasters, classes=sieved(rasters.classes, plan.least_patch_pixels))
    return rasters


def map_crops(plan: CropPlan, checkpoints: Checkpoints, notes: Notes) -> CropResult:
    mapper, curve, test, commonest = plan.model, None, None, None
    baselines: dict[str, Mapper] = {}
    if isinstance(learning := mapper, Learning):
        _ = plan.contents  # Damage anywhere in the image shows here, before the training.
        (mapper, baselines, curve, test), commonest = (
            _learn(learning, checkpoints),
            learning.commonest,
        )
    assert isinstance(mapper, Mapper)
    rasters = _map(mapper, plan, checkpoints.cache)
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
    return CropResult(plan, mapper, curve, test, rasters, classes, areas)
