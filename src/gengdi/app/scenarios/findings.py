"""The findings of `check`, scenario by scenario."""

from collections.abc import Iterator

from gengdi.app.checking import Finding, Findings, dotted, is_under
from gengdi.change.settings import ChangeSettings
from gengdi.core import Message
from gengdi.core.errors import located
from gengdi.core.shapes import settings_of
from gengdi.core.titles import setting_title
from gengdi.report.blocks import Paragraph
from gengdi.workflow.planning.scenarios import ScenarioKeys, scenario_names
from gengdi.workflow.project_file import ProjectFile


def scenario_of(finding: Finding, file: ProjectFile) -> str | None:
    """None for a problem of the land, or of another step."""
    places = {dotted(ScenarioKeys(file, name).key): name for name in scenario_names(file)}
    above = (place for place in places if is_under(finding.key, place))
    return places.get(max(above, key=len, default=""))


def titled(finding: Finding, scenario: ScenarioKeys) -> list[Message]:
    """The problem, after its setting's title."""
    key = finding.key.removeprefix(f"{dotted(scenario.key)}.").partition(".")[0]
    setting = settings_of(ChangeSettings).get(key)
    return located(setting_title(setting) if setting else "", [finding.spelled])


def notes_on(findings: Findings, name: str) -> Iterator[Message]:
    """What `check` remarks on a scenario that it accepts, such as a plan that starts too late."""
    for block in findings.overview:
        text = block.text if isinstance(block, Paragraph) else None
        note = text.values.get("note") if isinstance(text, Message) else None
        is_named = isinstance(note, Message) and note.values.get("name") == name
        if note and is_named and note.key.startswith("change.scenarios."):
            yield note
