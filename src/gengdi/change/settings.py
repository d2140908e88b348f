"""The `[change]` section of the project file."""

import re
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gengdi.change.models import MODELS
from gengdi.change.models.settings import CraunetSettings, MsvmSettings
from gengdi.core.settings import (
    Classes,
    Described,
    OneOrMore,
    Settings,
    Source,
    describe,
    lower_case,
    model_choice,
    resolve_source,
)
from gengdi.geo.settings import AreaLayer, DriverLayer, Layer
from gengdi.land.settings import BASELINE, DatedDriver
from gengdi.learn.nn.budget import Minutes

OBSERVED = "observed"
PLANS = ("encouraged", "required", "seeds", "planned")
ONLY_FOR_CARS = (
    "demand",
    "demand_by_zone",
    "zone_quotas",
    "scale",
    "patch_size",
    "patch_seeds",
    "neighbourhood_radius",
    "neighbourhood_weights",
)
PROJECTIONS = ("auto", "markov", "trend")
NO_FOLDER_NAME = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$|^$|^.{81}'
    r"|^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)",
    re.IGNORECASE,
)
# The scenarios' folders lie beside such results, and beside what a GIS caches for them.
RESULT_NAME = re.compile(r"\.(csv|npz|tif(\..*)?)$", re.IGNORECASE)
MAX_NAME_BYTES = 255
MAX_HORIZON_YEARS = 200


def _demand(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, dict | Layer):
        return Layer.model_validate(value, context=info.context)
    if not isinstance(value, str):
        return resolve_source(value, info)
    if lower_case(value) in PROJECTIONS:
        return lower_case(value)
    if "." not in value:
        raise ValueError(f"{value!r} is not auto, markov, trend or the path of a table")
    return resolve_source(value, info)


def _demand_text(value: Any) -> str:
    return describe(value.path if isinstance(value, Layer) else value)


def _size(value: Any) -> Any:
    """Checked by hand, as a union would give one message for each of its sides."""
    if lower_case(value) == OBSERVED:
        return OBSERVED
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e9:
        raise ValueError(f'{value!r} is neither "{OBSERVED}" nor a number of hectares')
    return value


def _patch_size(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _size(own) for key, own in value.items()}
    if lower_case(value) != OBSERVED:
        raise ValueError(f'give "{OBSERVED}", or hectares per class, as in {{ built = 5 }}')
    return OBSERVED


PatchSize = Annotated[Any, AfterValidator(_patch_size)]
Allocation = Annotated[Literal["cars", "msvm"], BeforeValidator(lower_case)]
Runs = Annotated[int, Field(ge=1, le=10_000)]
Demand = Annotated[Any, AfterValidator(_demand), PlainSerializer(_demand_text, when_used="json")]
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


class Required(Restriction):
    """An area that becomes a class, or stays it."""

    targets: Classes = Field(alias="to")
    year: int | None = Field(None, ge=1000, le=3000)
    """From when; by default from the last map."""


class Encouraged(Required):
    """An area in which a class grows sooner."""

    strength: float = Field(0.5, ge=0, le=1)
    """A chance p becomes p ^ (1 - strength)."""


class Seed(Encouraged):
    """Where a new town starts: its core is required, and the land around it encouraged."""

    radius: float = Field(300, ge=0.01, le=100_000)
    """Of the core, in metres."""

    @property
    def keeps_lines(self) -> bool:
        return not self.outside


class PlannedDriver(DatedDriver):
    name: str
    year: int = Field(ge=1000, le=3000)


class FlowScale(Settings):
    sources: Classes | None = Field(None, alias="from")
    targets: Classes | None = Field(None, alias="to")
    by: float = Field(ge=0, le=1000)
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
    patch_size: PatchSize | None = None
    demand_by_zone: bool | None = None
    zone_quotas: bool | None = None
    encouraged: OneOrMore[Encouraged] | None = None
    required: OneOrMore[Required] | None = None
    seeds: OneOrMore[Seed] | None = None
    planned: OneOrMore[PlannedDriver] | None = None
    probabilities: dict[str, DriverLayer] | None = None
    allocation: Allocation | None = None
    runs: Runs | None = None


class ChangeSettings(Settings):
    years: Years
    """The years to simulate."""
    model: Model = "auto"
    """The suitability model: auto, boosted, forest, mlp, logistic, msvm, craunet, craunet+auto."""
    probabilities: dict[str, DriverLayer] = Field(default_factory=dict)
    """In place of a model, a raster of growth probability per class."""
    trained: Source | None = None
    """A model.npz of an earlier run, to forecast with in place of learning."""
    minutes: Minutes | None = None
    """For all of craunet's trainings together; by default 10."""
    craunet: CraunetSettings = Field(default_factory=CraunetSettings)
    """The network's settings."""
    msvm: MsvmSettings = Field(default_factory=MsvmSettings)
    """The settings of the machines and of their automaton."""
    compare: OneOrMore[Model] = Field(default_factory=list)
    """More models to put to the same held-out test."""
    allocation: Allocation = "cars"
    """cars, or msvm for that model's own automaton, which needs no demand."""
    demand: Demand = "auto"
    """auto, markov, trend, or a table: a column `year`, then one column per class, in cells."""
    demand_by_zone: bool = False
    """Project and meet the demand in each zone by itself. A table with a column `zone` does too."""
    zone_quotas: bool = True
    """Give each zone its expected part of every flow. Else the region's best cells are taken."""
    scale: OneOrMore[FlowScale] = Field(default_factory=list)
    """Flows to make larger or smaller, as { from = 3, to = 4, by = 0.6 }."""
    restricted: OneOrMore[Restriction] = Field(default_factory=list)
    """Areas in which nothing converts, or chosen transitions do not happen."""
    encouraged: OneOrMore[Encouraged] = Field(default_factory=list)
    """Areas in which a class grows sooner, as { path = "zone.shp", to = 4, year = 2028 }."""
    required: OneOrMore[Required] = Field(default_factory=list)
    """Areas that are a class from a year on."""
    seeds: OneOrMore[Seed] = Field(default_factory=list)
    """Points at which new towns start."""
    planned: OneOrMore[PlannedDriver] = Field(default_factory=list)
    """Future versions of drivers, as { path = "ring.shp", name = "roads", year = 2028 }."""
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
    patch_size: PatchSize = Field(default_factory=dict)
    """The mean size of new patches: observed, or hectares per class."""
    runs: Runs = 1
    """More than one gives each cell's chance of change."""
    influence: bool | None = None
    """Map where each driver matters; by default with craunet."""
    ascii: bool = False
    """Also write the simulated maps as ESRI ASCII grids."""
    scenarios: dict[str, ScenarioSettings] = Field(default_factory=dict, max_length=1000)
    """Named variants of the keys above."""

    @field_validator("scenarios")
    @classmethod
    def _usable_as_folders(cls, scenarios: dict[str, Any]) -> dict[str, Any]:
        taken = {BASELINE}
        for name in scenarios:
            if NO_FOLDER_NAME.search(name) or len(name.encode(errors="replace")) > MAX_NAME_BYTES:
                raise ValueError(f"{name!r} cannot be the name of a folder; rename the scenario")
            if RESULT_NAME.search(name):
                raise ValueError(f"{name!r} is named like a result file; rename the scenario")
            folded = unicodedata.normalize("NFC", name).casefold()
            if folded in taken:
                raise ValueError(
                    f"the name {name!r} is taken: letter case does not count, and the keys of "
                    f"[change] itself make the scenario {BASELINE!r}"
                )
            taken.add(folded)
        return scenarios

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.probabilities and self.influence:
            raise ValueError("`influence` needs a model, and `probabilities` stand in for one")
        for name, own in self.per_scenario().items():
            given, where = self.scenarios.get(name, self), f"scenario {name}: " * (name != BASELINE)
            if own.probabilities and given.model not in (None, "auto"):
                raise ValueError(f"{where}give `model` or `probabilities`, not both")
            if given is self and own.trained and (own.probabilities or own.model != "auto"):
                raise ValueError("`trained` takes the place of `model` and `probabilities`")
            if own.probabilities and own.planned:
                raise ValueError(f"{where}`planned` needs a model, not given `probabilities`")
            if own.allocation == "cars":
                continue
            if own.model != "msvm" or own.probabilities:
                raise ValueError(f'{where}allocation = "msvm" needs model = "msvm"')
            if idle := [key for key in own.for_cars_only if key in given.model_fields_set]:
                raise ValueError(f'{where}allocation = "msvm" has no use for {", ".join(idle)}')
        return self

    @property
    def for_cars_only(self) -> list[str]:
        """The keys that only CARS reads, where they differ from their defaults."""
        usual = ChangeSettings.model_construct(years=self.years)
        values = {key: (getattr(self, key), getattr(usual, key)) for key in ONLY_FOR_CARS}
        differing = [key for key, (a, b) in values.items() if type(a) is not type(b) or a != b]
        # Project files of format 1 were written with this line.
        is_template = isinstance(self.demand, str) and self.demand == "markov"
        return [key for key in differing if not (key == "demand" and is_template)]

    @property
    def demand_layer(self) -> Layer | None:
        """The table, which may be given with its `encoding`, or its sheet as `layer`."""
        if isinstance(self.demand, str):
            return None
        return self.demand if isinstance(self.demand, Layer) else Layer(path=self.demand)

    @property
    def has_demand_table(self) -> bool:
        return self.allocation == "cars" and not isinstance(self.demand, str)

    @property
    def projection(self) -> str:
        """How demand is projected where there is no table, as in the backtest."""
        return self.demand if isinstance(self.demand, str) else "auto"

    @property
    def wants_influence(self) -> bool:
        usual = self.model in ("craunet", "craunet+auto")
        return not self.probabilities and (usual if self.influence is None else self.influence)

    def per_scenario(self) -> dict[str, "ChangeSettings"]:
        """The full settings of each scenario, the baseline first."""
        found = {BASELINE: self}
        for name, scenario in self.scenarios.items():
            own = {key: value for key, value in scenario if value is not None}
            if scenario.restricted:
                own["restricted"] = self.restricted + scenario.restricted
            if scenario.model is not None:
                own = {"probabilities": {}, "trained": None} | own
            found[name] = self.model_copy(update=own)
        return found
