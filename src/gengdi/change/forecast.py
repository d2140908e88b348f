"""The change step: validate, learn from all periods, and simulate each scenario."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gengdi.change.ensemble import Ensemble, run_ensemble
from gengdi.change.evidence import Model
from gengdi.change.given import given_costs
from gengdi.change.growth import Growth
from gengdi.change.models import choose_model
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.msvm.calibration import calibrate
from gengdi.change.result import Forecast, TrainedModel
from gengdi.change.rules import Rules
from gengdi.change.scenario import Scenario
from gengdi.change.simulation import Simulate, with_cars, with_msvm
from gengdi.change.suitability import Costs, Suitability
from gengdi.change.validation import Validation, budget_share, validate
from gengdi.geo.land import ClassMap, Land
from gengdi.geo.tiles import Cells
from gengdi.geo.zones import Zones
from gengdi.learn.checkpoints import Checkpoints
from gengdi.notes import Note, Notes

T = TypeVar("T")


class _Learned(NamedTuple):
    model: TrainedModel
    suitability: Suitability | None = None
    costs: Costs | None = None
    """Both None for given probabilities."""


@dataclass(frozen=True)
class _Forecaster:
    land: Land
    zones: Zones
    seed: int
    checkpoints: Checkpoints

    def keep(self, title: str, depends_on: Any, compute: Callable[[], T]) -> T:
        return self.checkpoints.kept.result(
            "change", title, lambda: (self.land.identity, self.seed, depends_on), compute
        )

    def test(
        self,
        model: Model,
        rules: Rules,
        automaton: MsvmSettings | None = None,
        checkpoints: Checkpoints | None = None,
        ensemble_zones: int = 0,
    ) -> Validation:
        placing = rules.neighbourhood, rules.patch_cells, automaton, ensemble_zones
        return self.keep(
            "change test",
            ("test", model.identity, placing, self.land.legend.names),
            partial(
                validate, self.land, model, rules, self.seed, automaton, checkpoints, ensemble_zones
            ),
        )

    def learn(self, scenarios: Sequence[Scenario]) -> _Learned:
        """For scenarios that share a model. It is tested with the first one's automaton."""
        land, first, checkpoints = self.land, scenarios[0], self.checkpoints
        if first.probabilities:
            return _Learned(TrainedModel(first.model_name, None, None, None))
        automaton = first.settings.msvm if first.settings.allocation == "msvm" else None
        ensemble_zones = len(self.zones.names) * any(own.settings.runs > 1 for own in scenarios)
        validation = None
        if not first.model.is_saved:
            validation = self.test(first.model, first.rules, automaton, checkpoints, ensemble_zones)
        share = budget_share(land)
        suitability = Suitability.learn(land, first.model, self.seed, None, checkpoints, share)
        calibration = None
        if automaton:
            wanted = "calibration", first.model.identity
            calibration = self.keep(
                "change model", wanted, partial(calibrate, suitability, automaton)
            )
        model = TrainedModel(first.model_name, validation, suitability.evidence, calibration)
        costs = self.keep("change model", ("costs", first.model.identity), suitability.costs)
        return _Learned(model, suitability, costs)

    def costs(self, scenario: Scenario, learned: _Learned) -> Costs:
        if learned.costs is None:
            return given_costs(self.land, scenario.probabilities)
        return learned.costs

    def automaton(self, scenario: Scenario, learned: _Learned, notes: Notes) -> Simulate:
        model, suitability, _ = learned
        if suitability and model.calibration:
            return with_msvm(self.land, scenario, suitability, model.calibration)
        costs = self.costs(scenario, learned)
        return with_cars(self.land, scenario, costs, suitability, self.seed, notes)

    def _identity(self, scenario: Scenario) -> tuple[Any, ...]:
        land = self.land
        return (
            land.identity,
            land.legend.names,
            self.seed,
            scenario.model.identity,
            scenario.identity,
        )

    def simulate(
        self, scenarios: Sequence[Scenario], learned: _Learned, notes: Notes
    ) -> dict[str, Mapping[int, ClassMap]]:
        titled = {f"scenario {own.name}": own for own in scenarios}

        def once(title: str) -> tuple[Mapping[int, ClassMap], list[Note]]:
            return self.automaton(titled[title], learned, said := Notes())(self.seed, 0), list(said)

        wanted = {title: partial(self._identity, own) for title, own in titled.items()}
        found = self.checkpoints.kept.results("change", wanted, once)
        notes.extend(note for _, said in found.values() for note in said)
        return {titled[title].name: maps for title, (maps, _) in found.items()}

    def ensemble(
        self, scenario: Scenario, learned: _Learned, maps: Mapping[int, ClassMap]
    ) -> Ensemble:
        model, zones, runs = learned.model, self.zones, scenario.settings.runs
        spread = model.validation.spread if model.validation else 0

        def run() -> Ensemble:
            simulate = self.automaton(scenario, learned, Notes())
            return run_ensemble(self.land, zones, maps, simulate, runs, spread, self.seed)

        wanted = self._identity(scenario), runs, spread, zones.index, zones.names
        ensemble = self.keep(f"scenario {scenario.name}", wanted, run)
        is_measured = model.validation and not model.calibration
        is_fixed = scenario.is_by_zone or len(zones.names) == 1
        return ensemble if is_measured and not is_fixed else ensemble.without_limits()

    def compare(self, baseline: Scenario, models: Sequence[TrainedModel]) -> dict[str, Validation]:
        if not baseline.settings.compare:
            return {}
        # Another scenario's test had that scenario's neighbourhood and patches.
        alike = [models[0], *(own for own in models if own.calibration)]
        tests = {own.name: own.validation for own in alike if own.validation}
        for setting in baseline.settings.compare:
            model = choose_model(setting, baseline.settings)
            if model.name not in tests:  # without checkpoints, which would falsify its time
                tests[model.name] = self.test(model, baseline.rules)
        return tests


def forecast(
    land: Land,
    zones: Zones,
    scenarios: Sequence[Scenario],
    seed: int,
    checkpoints: Checkpoints,
    notes: Notes,
) -> Forecast:
    forecaster, baseline, models = _Forecaster(land, zones, seed, checkpoints), scenarios[0], []
    simulated: dict[str, Mapping[int, ClassMap]] = {scenario.name: {} for scenario in scenarios}
    ensembles: dict[str, Ensemble] = {}
    influence: dict[str, Cells] = {}
    for name in dict.fromkeys(scenario.model_name for scenario in scenarios):
        own = [scenario for scenario in scenarios if scenario.model_name == name]
        learned = forecaster.learn(own)
        models.append(learned.model)
        if own[0] is baseline:
            growth = Growth(forecaster.costs(baseline, learned), land.mapped)
            if learned.suitability and baseline.settings.wants_influence:
                wanted = "influence", baseline.model.identity
                influence = forecaster.keep("change model", wanted, learned.suitability.influence)
        simulated |= forecaster.simulate(own, learned, notes)
        for scenario in (each for each in own if each.settings.runs > 1):
            ensembles[scenario.name] = forecaster.ensemble(
                scenario, learned, simulated[scenario.name]
            )
        del learned
    compared = forecaster.compare(baseline, models)
    return Forecast(land, models, simulated, ensembles, growth, influence, compared)
