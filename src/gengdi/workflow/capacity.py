"""Whether this machine has the memory and the temporary space for a project."""

from collections.abc import Sequence
from math import prod

from gengdi.core.messages import Joined, Message
from gengdi.land.maps import Land
from gengdi.runtime.disk import require_temporary_space
from gengdi.runtime.memory import require_memory, run_bytes
from gengdi.step import Resources

LAND_BYTES = 10  # per cell; this and the steps' figures are fitted to the peaks of whole runs


def peak_bytes(land: Land | None, resources: Sequence[Resources]) -> float:
    cells, maps = (prod(land.shape), len(land.maps)) if land else (0, 0)
    per_cell = LAND_BYTES + maps + sum(step.bytes_per_land_cell for step in resources)
    return run_bytes(cells, cells * per_cell + sum(step.other_bytes for step in resources))


def require_capacity(land: Land | None, resources: Sequence[Resources]) -> None:
    remedies = Message("workflow.smaller_area"), *(step.remedy for step in resources)
    remedy = Joined("workflow.remedy_separator", remedies)
    require_memory(peak_bytes(land, resources), Message("workflow.the_project"), remedy)
    require_temporary_space(sum(step.temporary_bytes for step in resources))
