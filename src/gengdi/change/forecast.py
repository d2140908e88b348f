"""The change step: validate, learn from all periods, and simulate each scenario."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from gengdi.change.ensemble import Ensemble, run_ensemble
from gengdi.change.evidence import Model
from gengdi.change.given import given_costs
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

    def learn(self, scenarios: Sequence[Scenario]) -> tuple[TrainedModel, Suitability | None]:
        """For scenarios that share a model. It is tested with the first one's automaton."""
        land, first, checkpoints = self.land, scenarios[0], self.checkpoints
        if first.probabilities:
            return TrainedModel(first.model_name, None, None, None), None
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
        return model, suitability

    def costs(self, scenario: Scenario, suitability: Suitability | None) -> Costs:
        if suitability is None:
            return given_costs(self.land, scenario.probabilities)
        return self.keep("change model", ("costs", scenario.model.identity), suitability.costs)

    def simulate(
        self,
        scenario: Scenario,
        model: TrainedModel,
        suitability: Suitability | None,
        costs: Costs,
        notes: Notes,
    ) -> tuple[Mapping[int, ClassMap], Ensemble | None]:
        land, zones, seed, said = self.land, self.zones, self.seed, Notes()

        @cache
        def automaton() -> Simulate:
            if suitability and model.calibration:
                return with_msvm(land, scenario, suitability, model.calibration)
            return with_cars(land, scenario, costs, suitability, seed, said)

        def once() -> tuple[Mapping[int, ClassMap], list[Note]]:
            return automaton()(seed, 0), list(said)

        title, own = f"scenario {scenario.name}", (scenario.model.identity, scenario.identity)
        maps, remarks = self.keep(title, (own, land.legend.names), once)
        notes.extend(remarks)
        if (runs := scenario.settings.runs) == 1:
            return maps, None
        spread = model.validation.spread if model.validation else 0
        ensemble = self.keep(
            title,
            (own, land.legend.names, runs, spread, zones.index, zones.names),
            lambda: run_ensemble(land, zones, maps, automaton(), runs, spread, seed),
        )
        is_fixed = not model.calibration and (scenario.is_by_zone or len(zones.names) == 1)
        return maps, ensemble.without_limits() if is_fixed else ensemble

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
        model, suitability = forecaster.learn(own)
        models.append(model)
        for scenario in own:
            if suitability is None or scenario is own[0]:
                costs = forecaster.costs(scenario, suitability)
            if scenario is baseline:
                growth = costs
                if suitability and baseline.settings.wants_influence:
                    wanted = "influence", baseline.model.identity
                    influence = forecaster.keep("change model", wanted, suitability.influence)
            maps, ensemble = forecaster.simulate(scenario, model, suitability, costs, notes)
            simulated[scenario.name] = maps
            if ensemble:
                ensembles[scenario.name] = ensemble
        del costs
    compared = forecaster.compare(baseline, models)
    return Forecast(land, models, simulated, ensembles, growth, influence, compared)
