"""Stages and keys in the words of the settings' forms."""

from gengdi.core import Joined, Message, Text
from gengdi.core.progress import READING, WRITING
from gengdi.core.settings import Settings
from gengdi.core.shapes import settings_of
from gengdi.core.titles import section_title, setting_title
from gengdi.land.settings import GeneralSettings, LandSettings
from gengdi.workflow.steps import STEPS

SECTIONS: dict[str, type[Settings]] = {"land": LandSettings} | {
    step.name: step.settings for step in STEPS
}


def stage_title(name: str) -> Text:
    if name in (READING, WRITING):
        return Message(f"app.running.stage_{name}")
    return section_title(SECTIONS[name], name)


def key_title(key: str) -> Text:
    """The section, the setting, and a year within it, or a scenario and its setting."""
    parts, owner = key.split("."), SECTIONS.get(key.partition(".")[0])
    titles: list[Text] = [section_title(owner, parts.pop(0))] if owner else []
    settings = settings_of(owner or GeneralSettings)
    while parts and (setting := settings.get(parts[0])):
        # A short number is a place in a list, which the user has not written.
        named = [part for part in parts[1:2] if not part.isdecimal() or len(part) == 4]
        titles += [setting_title(setting), *named]
        parts = parts[2:] if parts[0] == "scenarios" else []
    return Joined("app.running.within", [*titles, *parts])
