"""The `[change]` section of the project file."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from gengdi.change.models import MODELS
from gengdi.geo.settings import AreaLayer
from gengdi.settings import (
    Classes,
    Described,
    OneOrMore,
    Settings,
    lower_case,
    model_choice,
    resolve_source,
)

BASELINE = "baseline"
PROJECTIONS = ("markov", "trend")
NO_FOLDER_NAME = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$|^$|^.{81}|\.(csv|tif)$'
    r"|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)",
    re.IGNORECASE,
)


def _demand(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return resolve_source(value, info)
    if lower_case(value) in PROJECTIONS:
        return lower_case(value)
    if "." not in value:
        raise ValueError(f"{value!r} is not markov, trend or the path of a table")
    return resolve_source(value, info)


Demand = Annotated[Any, AfterValidator(_demand), Described]
Model = Annotated[Any, model_choice(MODELS), Described]
Years = Annotated[
    OneOrMore[Annotated[int, Field(le=3000)]],
    Field(min_length=1),
    AfterValidator(lambda years: sorted(set(years))),
]


class Restriction(AreaLayer):
    """An area in which some transitions, or all, do not happen."""

    sources: Classes | None = Field(None, alias="from")
    """The classes that may not be lost there; by default all."""
    targets: Classes | None = Field(None, alias="to")
    """The classes that may not grow there; by default all."""


class FlowScale(Settings):
    sources: Classes | None = Field(None, alias="from")
    targets: Classes | None = Field(None, alias="to")
    by: float = Field(ge=0)
    """The factor: 0.6 is 40% less."""


class ScenarioSettings(Settings):
    """A named scenario. Each key replaces that of `[change]`, but `restricted` adds to it."""

    years: Years | None = None
    model: Model | None = None
    demand: Demand | None = None
    scale: OneOrMore[FlowScale] | None = None
    restricted: OneOrMore[Restriction] | None = None
    allowed: dict[str, Classes] | None = None
    neighbourhood_radius: int | None = Field(None, ge=1, le=5)
    neighbourhood_weights: dict[str, Annotated[float, Field(ge=0, le=2)]] | None = None
    patch_seeds: float | None = Field(None, ge=0, le=1)


class ChangeSettings(Settings):
    years: Years
    """The years to simulate."""
    model: Model = "auto"
    """The suitability model: auto, boosted, forest, mlp or logistic."""
    demand: Demand = "markov"
    """markov, trend, or a table: a column `year`, then one column per class, in cells."""
    scale: OneOrMore[FlowScale] = Field(default_factory=list)
    """Flows to make larger or smaller, as { from = 3, to = 4, by = 0.6 }."""
    restricted: OneOrMore[Restriction] = Field(default_factory=list)
    """Areas in which nothing converts, or chosen transitions do not happen."""
    allowed: dict[str, Classes] = Field(default_factory=dict)
    """For each class listed, the only classes that it may become."""
    neighbourhood_radius: int = Field(1, ge=1, le=5)
    """The automaton's neighbourhood, in cells: 1 is 3 x 3."""
    neighbourhood_weights: dict[str, Annotated[float, Field(ge=0, le=2)]] = Field(
        default_factory=dict
    )
    """Per class, how strongly it grows beside itself: 0 not at all, 1 as in PLUS; else 0.1."""
    patch_seeds: float = Field(0.5, ge=0, le=1)
    """The chance per round that a cell with no neighbour of a class may start a patch of it."""
    scenarios: dict[str, ScenarioSettings] = Field(default_factory=dict)
    """Named variants of the keys above."""

    @field_validator("scenarios")
    @classmethod
    def _usable_as_folders(cls, scenarios: dict[str, Any]) -> dict[str, Any]:
        taken = {BASELINE}
        for name in scenarios:
            if NO_FOLDER_NAME.search(name):
                raise ValueError(f"{name!r} cannot be the name of a folder; rename the scenario")
            folded = unicodedata.normalize("NFC", name).casefold()
            if folded in taken:
                raise ValueError(
                    f"the name {name!r} is taken: letter case does not count, and the keys of "
                    f"[change] itself make the scenario {BASELINE!r}"
                )
            taken.add(folded)
        return scenarios

    def per_scenario(self) -> dict[str, "ChangeSettings"]:
        """The full settings of each scenario, the baseline first."""
        found = {BASELINE: self}
        for name, scenario in self.scenarios.items():
            own = {key: value for key, value in scenario if value is not None}
            if scenario.restricted:
                own["restricted"] = self.restricted + scenario.restricted
            found[name] = self.model_copy(update=own)
        return found
