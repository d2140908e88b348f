"""The crops step: what grows where, from an image."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gengdi.core.commands import Argument, Command, one_layer
from gengdi.crops.commands import TOOLS
from gengdi.crops.settings import NETWORK_KEYS, CropSettings
from gengdi.land.settings import CommonSettings
from gengdi.learn.nn.budget import likely_seconds
from gengdi.step import Context, Resources, Step

if TYPE_CHECKING:
    from gengdi.crops.plan import CropPlan
    from gengdi.crops.result import CropResult

IMAGE_HELP = "The image: a file, its band files or sheets, or a Sentinel-2 product."


class CropStep(Step[CropSettings, "CropPlan", "CropResult"]):
    name = "crops"
    loaded = "gengdi.crops.notebook:LoadedCrops"
    settings = CropSettings
    command = Command(
        "Map crops on an image and count their areas, without a project file.",
        Argument("crops", "image", IMAGE_HELP, list[str], one_layer),
        ("crops",),
    )
    tools = TOOLS
    writes_in_turn = True

    def unused_keys(self, settings: CropSettings, project: CommonSettings) -> Iterable[str]:
        return () if settings.model == "upernet" else NETWORK_KEYS

    def resources(self, plan: CropPlan) -> Resources:
        height, width = plan.image.shape
        sizes = plan.training.sizes if plan.training else ()
        return Resources(
            temporary_bytes=3 * height * width,
            trainings=sizes,
            seconds=(3 if plan.training else 1) + 2 * height * width / 1e6,
            training_s=sum(likely_seconds(size.budget_s) for size in sizes),
        )

    def run(self, plan: CropPlan, context: Context) -> CropResult:
        from gengdi.crops.pipeline import map_crops
        from gengdi.land.exchange import MappedCrops

        result = map_crops(plan, context.checkpoints, context.notes)
        cells = result.prediction.classes.cells
        context.exchange.put(MappedCrops(plan.image.grid, plan.model.legend, cells))
        return result
