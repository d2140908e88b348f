"""The change step: where land will change, under each scenario."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from gengdi.change.commands import compare
from gengdi.change.models import NETWORKS
from gengdi.change.settings import ChangeSettings
from gengdi.core.commands import Command, Tools
from gengdi.core.errors import InputError
from gengdi.land.arguments import MAPS
from gengdi.land.settings import CommonSettings
from gengdi.step import Context, Resources, Step, Writer

if TYPE_CHECKING:
    from gengdi.change.inputs import ChangeInputs, ChangePlan
    from gengdi.change.result import ChangeResult
    from gengdi.land.reader import Reader
    from gengdi.report.blocks import Block


class ChangeStep(Step[ChangeSettings, "ChangePlan", "ChangeResult"]):
    name = "change"
    settings = ChangeSettings
    command = Command("Forecast land change, without a project file.", MAPS, ("land", "change"))
    tools: ClassVar[Tools] = {"compare": compare}

    def settings_in(self, project: CommonSettings) -> ChangeSettings | None:
        if (settings := super().settings_in(project)) and not project.land:
            raise InputError("land.required", section=self.name)
        return settings

    def unused_keys(self, settings: ChangeSettings, project: CommonSettings) -> Iterator[str]:
        used = [*settings.compare, *(keys.model for keys in settings.per_scenario().values())]
        names = {model for model in used if isinstance(model, str)}
        if not names & {*NETWORKS}:
            yield from ("minutes", "craunet")
        if "msvm" not in names:
            yield "msvm"

    def open(self, settings: ChangeSettings, read: Reader) -> ChangeInputs:
        from gengdi.change.inputs import ChangeInputs

        return ChangeInputs(settings, read)

    def describe(self, plan: ChangePlan) -> list[Block]:
        from gengdi.change.report import describe

        return list(describe(plan.scenarios))

    def resources(self, plan: ChangePlan) -> Resources:
        from gengdi.change.resources import resources

        return resources(plan.land, plan.scenarios)

    def run(self, plan: ChangePlan, context: Context) -> ChangeResult:
        from gengdi.change.forecast import forecast

        return forecast(plan.land, plan.zones, plan.scenarios, context)

    def outputs(self, plan: ChangePlan) -> Mapping[str, Writer[ChangeResult]]:
        from gengdi.change.outputs import change_outputs

        return change_outputs(plan.land, plan.scenarios)
