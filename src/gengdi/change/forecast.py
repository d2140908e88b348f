"""The change step: validate, learn from all periods, and simulate each scenario."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from gengdi.change.allocation.msvm_calibration import calibrate
from gengdi.change.demand.forecast_errors import Errors
from gengdi.change.demand.zone_split import ZoneSplit
from gengdi.change.models import choose_model
from gengdi.change.models.settings import MsvmSettings
from gengdi.change.result import ChangeResult, TrainedModel
from gengdi.change.scenarios.ensemble import Ensemble, run_ensemble
from gengdi.change.scenarios.rules import Rules
from gengdi.change.scenarios.scenario import Scenario
from gengdi.change.scenarios.simulation import Simulate, with_cars, with_msvm
from gengdi.change.scenarios.uncertainty import Uncertainty, given_by
from gengdi.change.suitability.costs import Growth
from gengdi.change.suitability.given import given_costs
from gengdi.change.suitability.interface import Model
from gengdi.change.suitability.scoring import Suitability
from gengdi.change.validation.backtest import Method, obstacle_to_backtest
from gengdi.change.validation.held_out import Validation, Zoned, budget_share, validate
from gengdi.core.messages import Message
from gengdi.core.notes import Notes
from gengdi.geo.zones import Zones
from gengdi.land.flows.projection import Projection
from gengdi.land.maps import ClassMap, Land
from gengdi.learn.checkpoints import Checkpoints
from gengdi.runtime.tiles import Cells

T = TypeVar("T")


class _Learned(NamedTuple):
    model: TrainedModel
    suitability: Suitability | None = None
    split: ZoneSplit | None = None
    """Both are None for given probabilities."""


@dataclass(frozen=True)
class _Forecaster:
    land: Land
    zones: Zones
    seed: int
    checkpoints: Checkpoints
    projection: Projection

    @property
    def _legend(self) -> tuple[Any, ...]:
        """What the tests and simulations read of it, beyond what a model learns from."""
        return self.land.legend.names, self.land.legend.roles.get("built")

    def keep(self, title: str, depends_on: Any, compute: Callable[[], T]) -> T:
        return self.checkpoints.cache.result(
            "change", title, lambda: (self.land.identity, self.seed, depends_on), compute
        )

    def test(
        self,
        model: Model,
        rules: Rules,
        zoned: Zoned,
        automaton: MsvmSettings | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Validation:
        placing = rules.neighbourhood, rules.patch_cells, automaton, zoned.identity
        return self.keep(
            "change test",
            ("test", model.identity, placing, self._legend),
            partial(validate, self.land, model, rules, self.seed, automaton, checkpoints, zoned),
        )

    def learn(self, scenarios: Sequence[Scenario]) -> _Learned:
        """For scenarios that share a model. It is tested with the first one's automaton."""
        land, first, checkpoints = self.land, scenarios[0], self.checkpoints
        if first.probabilities:
            return _Learned(TrainedModel(first.model_name, None, None, None))
        automaton = first.settings.msvm if first.settings.allocation == "msvm" else None
        validation = None
        if not first.model.is_saved:
            zoned = Zoned(
                self.zones,
                first.settings.zone_quotas,
                None if obstacle_to_backtest(land, first) else Method.of(first),
                any(scenario.settings.runs > 1 for scenario in scenarios),
            )
            validation = self.test(first.model, first.rules, zoned, automaton, checkpoints)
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
        return _Learned(model, suitability, ZoneSplit(self.zones, self.projection, costs))

    def split(self, scenario: Scenario, learned: _Learned) -> ZoneSplit:
        if learned.split:
            return learned.split
        costs = given_costs(self.land, scenario.probabilities)
        return ZoneSplit(self.zones, self.projection, costs)

    def automaton(
        self,
        scenario: Scenario,
        learned: _Learned,
        notes: Notes,
        errors: Mapping[int, dict[str, Errors]] | None = None,
    ) -> Simulate:
        model, suitability, _ = learned
        if suitability and model.calibration:
            return with_msvm(self.land, scenario, suitability, model.calibration)
        split = self.split(scenario, learned)
        return with_cars(self.land, scenario, split, suitability, self.seed, notes, errors)

    def _identity(self, scenario: Scenario) -> tuple[Any, ...]:
        land = self.land
        return (
            land.identity,
            self._legend,
            self.seed,
            scenario.model.identity,
            scenario.identity,
            self.zones.index,
        )

    def simulate(
        self, scenarios: Sequence[Scenario], learned: _Learned, notes: Notes
    ) -> dict[str, Mapping[int, ClassMap]]:
        titled = {f"scenario {own.name}": own for own in scenarios}

        def once(title: str) -> tuple[Mapping[int, ClassMap], list[Message]]:
            return self.automaton(titled[title], learned, said := Notes())(self.seed, 0), list(said)

        wanted = {title: partial(self._identity, own) for title, own in titled.items()}
        found = self.checkpoints.cache.results("change", wanted, once)
        notes.extend(note for _, said in found.values() for note in said)
        return {titled[title].name: maps for title, (maps, _) in found.items()}

    def ensemble(
        self,
        scenario: Scenario,
        learned: _Learned,
        maps: Mapping[int, ClassMap],
        uncertainty: Uncertainty,
    ) -> Ensemble:
        model, zones, settings = learned.model, self.zones, scenario.settings
        spread = model.validation.spread if model.validation else 0
        errors = {stage.year: uncertainty.errors(scenario, stage.year) for stage in scenario.stages}
        is_drawn = settings.zone_quotas and given_by(scenario) != "zones" and not model.calibration

        def run() -> Ensemble:
            simulate = self.automaton(scenario, learned, Notes(), errors if is_drawn else None)
            draws = partial(uncertainty.draws, scenario)
            found = run_ensemble(
                self.land,
                zones,
                maps,
                simulate,
                draws,
                scenario.planned,
                settings.runs,
                spread,
                self.seed,
            )
            return replace(found, draws_amounts=is_drawn)

        wanted = self._identity(scenario), settings.runs, spread, zones.names, errors
        return self.keep(f"scenario {scenario.name}", wanted, run)

    def compare(self, baseline: Scenario, models: Sequence[TrainedModel]) -> dict[str, Validation]:
        if not baseline.settings.compare:
            return {}
        # Another scenario's test had that scenario's neighbourhood and patches.
        alike = [models[0], *(own for own in models if own.calibration)]
        tests = {own.name: own.validation for own in alike if own.validation}
        zoned = Zoned(self.zones, baseline.settings.zone_quotas)
        for setting in baseline.settings.compare:
            model = choose_model(setting, baseline.settings)
            if model.name not in tests:  # without checkpoints, which would falsify its time
                tests[model.name] = self.test(model, baseline.rules, zoned)
        return tests


def forecast(
    land: Land,
    zones: Zones,
    scenarios: Sequence[Scenario],
    seed: int,
    checkpoints: Checkpoints,
    notes: Notes,
) -> ChangeResult:
    forecaster = _Forecaster(land, zones, seed, checkpoints, Projection(land))
    baseline, models = scenarios[0], []
    simulated: dict[str, Mapping[int, ClassMap]] = {scenario.name: {} for scenario in scenarios}
    ensembles: dict[str, Ensemble] = {}
    influence: dict[str, Cells] = {}
    for name in dict.fromkeys(scenario.model_name for scenario in scenarios):
        own = [scenario for scenario in scenarios if scenario.model_name == name]
        learned = forecaster.learn(own)
        models.append(learned.model)
        if own[0] is baseline:
            growth = Growth(forecaster.split(baseline, learned).usual, land.mapped)
            backtest = learned.model.validation.backtest if learned.model.validation else None
            uncertainty = Uncertainty(forecaster.projection, zones, backtest, seed)
            if learned.suitability and baseline.settings.wants_influence:
                wanted = "influence", baseline.model.identity
                influence = forecaster.keep("change model", wanted, learned.suitability.influence)
        simulated |= forecaster.simulate(own, learned, notes)
        for scenario in (each for each in own if each.settings.runs > 1):
            ensembles[scenario.name] = forecaster.ensemble(
                scenario, learned, simulated[scenario.name], uncertainty
            )
        del learned
    compared = forecaster.compare(baseline, models)
    return ChangeResult(
        land, models, simulated, ensembles, growth, influence, compared, uncertainty
    )
