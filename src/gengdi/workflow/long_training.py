"""The likely time and memory of a large training, on a machine with no GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from gengdi.change.validation import budget_share
from gengdi.crops.census import CropPlan, Learning
from gengdi.crops.schedule import Schedule
from gengdi.geo.room import require_memory, run_bytes
from gengdi.learn.budget import budget_seconds
from gengdi.notes import Note
from gengdi.workflow.land_inputs import LandPlans
from gengdi.workflow.project import Project

# A training below both sizes takes at most a few hours and gigabytes, and is not tried first.
MIN_PIXELS, MIN_BATCH_PIXELS = 10**9, 2**19


@dataclass(frozen=True)
class _Training:
    section: str
    is_preset: bool
    build: Callable[[], Any]
    channels: int
    trial_side: int
    batch_pixels: int
    steps: float
    budget_s: float

    @property
    def is_large(self) -> bool:
        is_long = self.budget_s == inf and self.steps * self.batch_pixels >= MIN_PIXELS
        return self.is_preset or is_long or self.batch_pixels >= MIN_BATCH_PIXELS


def _crop_training(project: Project, plan: CropPlan | None) -> Iterator[_Training]:
    model = plan.model if plan else None
    if project.crops and isinstance(model, Learning) and isinstance(model.options, Schedule):
        schedule, channels = model.options, len(model.examples.channels.names)
        design, classes = schedule.design, model.examples.classes
        side = min(design.tile, 64 * design.stride)

        def build() -> Any:
            from gengdi.crops.network.upernet import UPerNet

            return UPerNet(channels, classes, replace(design, tile=side))

        sizes = channels, side, schedule.batch * design.tile**2, schedule.steps, schedule.seconds
        yield _Training("crops", bool(project.crops.preset), build, *sizes)


def _change_training(project: Project, plans: LandPlans) -> Iterator[_Training]:
    if not (project.change and (land := plans.land) and plans.scenarios):
        return
    change, settings = project.change, project.change.craunet
    used = [scenario.settings.model for scenario in plans.scenarios]
    networks = [name for name in ("craunet", "craunet+auto") if name in used]
    tested = [name for name in ("craunet", "craunet+auto") if name in change.compare]
    if not (settings.epochs and (networks or tested)):
        return
    from gengdi.change.craunet.network import Craunet
    from gengdi.change.craunet.training import BATCH, tile_side

    # A model that is only compared has no final training.
    per_model = 1 / budget_share(land)
    trainings = len(networks) * per_model + len({*tested} - {*networks}) * (per_model - 1)
    side, classes = tile_side(settings, land.shape), len(land.legend)
    tiles = settings.tiles_per_epoch or int(land.mapped.sum()) * len(land.periods) / side**2
    channels = 2 * classes + len(land.drivers)
    yield _Training(
        "change",
        bool(settings.preset),
        lambda: Craunet(channels, classes, settings.width, settings.aspp, settings.attention),
        channels,
        min(side, 256),
        BATCH * side**2,
        trainings * settings.epochs * tiles / BATCH,
        trainings / per_model * budget_seconds(change.minutes, settings.epochs),
    )


def _duration(seconds: float) -> tuple[str, str]:
    units = (86_400, "days", "天"), (3600, "hours", "小时"), (60, "minutes", "分钟")
    size, english, chinese = next((unit for unit in units if seconds >= 2 * unit[0]), units[-1])
    count = max(float(f"{seconds / size:.2g}"), 2)
    return f"{count:,.0f} {english}", f"{count:,.0f} {chinese}"


def training_warnings(project: Project, plans: LandPlans, crops: CropPlan | None) -> Iterator[Note]:
    """Raises if a batch does not fit in memory."""
    for training in (*_crop_training(project, crops), *_change_training(project, plans)):
        if not training.is_large:
            continue
        from gengdi.learn.device import choose_device
        from gengdi.learn.trial_step import measure_step

        if choose_device().type != "cpu":
            return
        section = training.section
        cost = measure_step(training.build, training.channels, training.trial_side)
        needed = cost.parameter_bytes + cost.bytes_per_pixel * training.batch_pixels
        remedy = "Set a smaller `batch` or `tile`" if section == "crops" else "Set a smaller `tile`"
        require_memory(run_bytes(0, needed), f"{section}: a step of the training", remedy)
        seconds = cost.seconds_per_pixel * training.batch_pixels * training.steps
        english, chinese = _duration(min(seconds, training.budget_s))
        remedies = (" Set `minutes` to limit that.", "可用 minutes 限定时长。")
        if training.budget_s < inf:
            remedies = "", ""
        yield Note(
            f"PyTorch finds no GPU, so the training in [{section}] takes about {english} on "
            f"this machine.{remedies[0]}",
            f"PyTorch 未找到 GPU，[{section}] 的训练在本机约需 {chinese}。{remedies[1]}",
        )
