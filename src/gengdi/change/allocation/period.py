"""One period's allocation, which can be repeated with other suitability to calibrate it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengdi.change.allocation.cars import Neighbourhood, allocate
from gengdi.change.allocation.patch_size import Sizes, calibrate_grains, new_patch_sizes, regrained
from gengdi.change.demand.zone_flows import Amounts
from gengdi.change.suitability.scoring import Costs
from gengdi.land.flows.permissions import Permissions
from gengdi.land.maps import ClassMap


@dataclass(frozen=True)
class Trial:
    start: ClassMap
    permissions: Permissions
    flows: NDArray[np.int64]
    neighbourhood: Neighbourhood
    seed: int
    per_group: bool = False

    def by_zone(self, amounts: Amounts) -> "Trial":
        quotas = amounts.quotas(self.flows)
        return replace(self, permissions=amounts.permissions, flows=quotas, per_group=True)

    def simulate(self, costs: Costs) -> ClassMap:
        rest = self.flows, self.permissions, self.neighbourhood, self.seed
        label = "Placing a period's change"
        return allocate(self.start, costs, *rest, label=label, per_group=self.per_group)

    def grains(self, costs: Costs, wanted: Sizes) -> tuple[Sizes, Sizes]:
        """Those that give new patches of the wanted sizes, and the sizes reached."""

        def sizes_with(grains: Sizes) -> Sizes:
            end = self.simulate(regrained(costs, self.start, grains, self.seed))
            return new_patch_sizes(self.start, end, len(wanted))

        return calibrate_grains(wanted, sizes_with)


def wanted_sizes(setting: Sizes, start: ClassMap, end: ClassMap) -> Sizes:
    """With those of an observed period where the setting leaves them open."""
    return np.where(np.isnan(setting), new_patch_sizes(start, end, len(setting)), setting)
