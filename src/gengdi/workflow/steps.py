"""Running the steps that a project has sections for."""

from dataclasses import dataclass
from pathlib import Path

from gengdi import progress
from gengdi.balance.account import Evidence, keep_account
from gengdi.balance.ledger import Ledger
from gengdi.balance.result import Account
from gengdi.balance.screen import Screen
from gengdi.change.forecast import forecast
from gengdi.change.result import Forecast
from gengdi.crops.census import Census, take_census
from gengdi.learn.checkpoints import Checkpoints
from gengdi.reserve.assess import assess
from gengdi.reserve.potential import Potential
from gengdi.soil.survey import Survey, survey
from gengdi.workflow.inputs import Inputs
from gengdi.workflow.joining import crops_on, hindsight_of, outlooks_of, soil_on
from gengdi.workflow.reserve_level import level_of


@dataclass(frozen=True)
class Results:
    inputs: Inputs
    change: Forecast | None
    reserve: Potential | None
    balance: Account | None
    soils: dict[str, Survey]
    """Each property's, by the name of its folder."""
    crops: Census | None
    screen: Screen | None = None
    folder: Path | None = None
    """Where they were written, if they were."""
    set_aside: tuple[Path, ...] = ()
    """Earlier results that the user had edited, under the names that they were moved to."""
    reused: tuple[str, ...] = ()
    """What was taken from the last run, as nothing that it depends on had changed."""

    @property
    def soil(self) -> Survey | None:
        """The first property's, which the account uses."""
        return next(iter(self.soils.values()), None)


def run_steps(inputs: Inputs, checkpoints: Checkpoints) -> Results:
    for warning in inputs.warnings:
        progress.announce(warning.en)
    land, seed, notes = inputs.land, inputs.project.seed, inputs.notes
    crops = take_census(inputs.crops, checkpoints, notes) if inputs.crops else None
    soils = {name: survey(plan, checkpoints.kept) for name, plan in inputs.soils.items()}
    soil = next(iter(soils.values()), None)
    if not (land and inputs.zones):
        return Results(inputs, None, None, None, soils, crops)
    change = None
    if inputs.scenarios:
        change = forecast(land, inputs.zones, inputs.scenarios, seed, checkpoints, notes)
    reserve, ledger = None, Ledger(land, inputs.zones, inputs.terms) if inputs.terms else None
    if inputs.reserve:
        level = level_of(inputs.reserve, inputs.zones, change, ledger)
        reserve = assess(inputs.reserve, inputs.zones, level, seed, checkpoints)
    screen = inputs.screening.complete(soil, notes) if inputs.screening else None
    account = None
    if change and screen and ledger:
        scores = reserve.score_on_pixels if reserve else None
        hindsight = hindsight_of(change, reserve)
        grown = crops_on(land.grid, crops) if crops and inputs.crops_join else None
        sampled = soil_on(land.grid, soil) if soil and inputs.soil_joins else None
        account = keep_account(
            ledger,
            outlooks_of(change, inputs.scenarios),
            Evidence(screen, scores, grown, sampled, hindsight),
        )
    return Results(inputs, change, reserve, account, soils, crops, screen)
