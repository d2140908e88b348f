"""Whether this machine has the memory and the temporary space for a project."""

from collections.abc import Iterable
from math import prod

from gengdi.change.scenario import Scenario
from gengdi.crops.census import CropPlan
from gengdi.disk import require_temporary_space
from gengdi.geo.land import Land
from gengdi.geo.room import require_memory, run_bytes
from gengdi.soil.survey import SoilPlan
from gengdi.workflow.land_inputs import LandPlans

# These are bytes per cell, fitted to the peaks of whole runs. docs/scale.md lists them.
LAND_BYTES, RESERVE_BYTES, SOIL_BYTES = 10, 17, 41
CLASS_BYTES, FOLDED_CLASS_BYTES = 2.25, 8
SIMULATED_BYTES, ENSEMBLE_BYTES = 2, 3


def _change_bytes(land: Land, scenarios: list[Scenario]) -> float:
    """Per cell. With two maps, the test adds up the costs of its folds."""
    per_class = CLASS_BYTES if len(land.maps) > 2 else FOLDED_CLASS_BYTES
    return per_class * len(land.legend) + sum(
        len(scenario.stages) * (SIMULATED_BYTES + ENSEMBLE_BYTES * (scenario.settings.runs > 1))
        for scenario in scenarios
    )


def peak_bytes(plans: LandPlans, soil_cells: int) -> float:
    if not (land := plans.land):
        return run_bytes(0, soil_cells * SOIL_BYTES)
    per_cell: float = LAND_BYTES + len(land.maps)
    if plans.scenarios:
        per_cell += _change_bytes(land, plans.scenarios)
    if plans.reserve:
        per_cell += RESERVE_BYTES
    cells = prod(land.shape)
    return run_bytes(cells, cells * per_cell + soil_cells * SOIL_BYTES)


def _temporary_bytes(plans: LandPlans, crop_pixels: int) -> int:
    """Beyond the drivers, which are stored by now."""
    needed = 3 * crop_pixels
    if (land := plans.land) and plans.scenarios:
        needed += 2 * len(land.legend) * prod(land.shape)
        if plans.scenarios[0].settings.wants_influence:
            needed += 4 * len(land.drivers) * prod(land.shape)
    return needed


def require_capacity(plans: LandPlans, soils: Iterable[SoilPlan], crops: CropPlan | None) -> None:
    sizes = [soil.area.mapped.size for soil in soils if soil.covariates is not None]
    # The properties are mapped in turn, and the finished maps take half of one's peak.
    soil_cells = (sum(sizes) + max(sizes, default=0)) // 2
    remedy = "Use a smaller `boundary` or coarser cells"
    if simulated := sum(len(scenario.stages) for scenario in plans.scenarios):
        remedy += f", or fewer `years` and `scenarios`, which make {simulated} maps"
    require_memory(peak_bytes(plans, soil_cells), "the project", remedy)
    require_temporary_space(_temporary_bytes(plans, prod(crops.image.shape) if crops else 0))
