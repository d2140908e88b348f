"""Reading and checking everything that a project names, before any training."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from gengdi.crops.census import CropPlan
from gengdi.errors import Problems, about
from gengdi.geo.grid import Grid
from gengdi.geo.overlay import grids_meet
from gengdi.notes import Note, Notes
from gengdi.soil.survey import SoilPlan
from gengdi.workflow.capacity import require_capacity
from gengdi.workflow.catalogue import Catalogue
from gengdi.workflow.crop_inputs import CropInputs
from gengdi.workflow.idle import note_idle_keys
from gengdi.workflow.land_inputs import LandInputs, LandPlans
from gengdi.workflow.long_training import training_warnings
from gengdi.workflow.project import Project, ProjectLike, load_project
from gengdi.workflow.soil_inputs import SoilInputs


@dataclass(frozen=True, kw_only=True)
class Inputs(LandPlans):
    project: Project
    crops: CropPlan | None
    soils: dict[str, SoilPlan]
    """Each property's, by the name of its folder."""
    notes: Notes
    files: list[Path]
    warnings: list[Note]
    """The notes that a run shows before it starts."""
    crops_join: bool
    soil_joins: bool
    """Whether the account can use these steps' maps."""

    @property
    def soil(self) -> SoilPlan | None:
        """The first property's, which the account uses."""
        return next(iter(self.soils.values()), None)

    @cached_property
    def class_areas(self) -> dict[int, NDArray[Any]]:
        """Each year's hectares per class; cells, if their size is unknown."""
        if self.land is None:
            return {}
        measure = self.land.hectares if self.land.ground.has_scale else self.land.cells
        return {year: measure(own) for year, own in self.land.maps.items()}


def read_inputs(source: ProjectLike) -> Inputs:
    notes, problems = Notes(), Problems()
    note_idle_keys(project := load_project(source, problems), notes)
    land = project.land and LandInputs(project, project.land, notes, problems)
    soil = project.soil and SoilInputs(project, project.soil, notes, problems)
    parts: list[LandInputs | SoilInputs] = [each for each in (land, soil) if each]
    named = [layer for each in parts for layer in each.named_layers()]
    catalogue = Catalogue(named, project.land or (soil.points if soil else None), notes, problems)
    plans = land.plan(catalogue) if land else LandPlans()
    soils = soil.plan(catalogue) if soil else {}
    soil_plan = next(iter(soils.values()), None)
    crops = project.crops and CropInputs(project, project.crops, notes, problems)
    crop_plan = crops.plan() if crops else None
    problems.raise_any()
    if plans.screening:
        with about("balance.exclude"):
            plans.screening.check(soil_plan)
    require_capacity(plans, soils.values(), crop_plan)
    notes += (warnings := list(training_warnings(project, plans, crop_plan)))
    files = catalogue.files + [file for each in (*parts, crops) if each for file in each.files]
    has_soil_map = soil_plan and soil_plan.covariates is not None
    return Inputs(
        **vars(plans),
        project=project,
        crops=crop_plan,
        soils=soils,
        notes=notes,
        files=files,
        warnings=warnings,
        crops_join=bool(crop_plan and _joins(crop_plan.image.grid, plans, "crop", "作物", notes)),
        soil_joins=bool(
            soil_plan and has_soil_map and _joins(soil_plan.area.grid, plans, "soil", "土壤", notes)
        ),
    )


def _joins(grid: Grid, plans: LandPlans, en: str, zh: str, notes: Notes) -> bool:
    if not (plans.terms and plans.land):
        return False
    if not (meet := grids_meet(grid, plans.land.grid)):
        notes.add(
            f"The {en} map lies outside the land maps, or only one of them has a coordinate "
            "system, so the account does not use it.",
            f"{zh}图不在土地利用图范围内，或两者之一缺少坐标系，未用于占补平衡。",
        )
    return meet
