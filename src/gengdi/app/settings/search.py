"""Finding a setting by its title, its key or its help, in either language."""

from collections.abc import Callable, Iterable
from functools import partial

from gengdi.core.help import help_text
from gengdi.core.messages import LANGUAGES, translate
from gengdi.core.settings import Settings, lower_case
from gengdi.core.shapes import Group, Setting, settings_of, within
from gengdi.core.titles import setting_title
from gengdi.geo.settings import Layer


def _is_match(query: str, in_layers: bool, setting: Setting) -> bool:
    """Whether it, or a setting within it, has every word of the query."""
    if setting.owner.__module__ == Layer.__module__ and not in_layers:
        return False
    texts = setting.key, setting_title(setting), help_text(setting.field.description or "")
    text = lower_case(" ".join(translate(t, language) for t in texts for language in LANGUAGES))
    groups = (shape.settings for shape in within(setting.shape) if isinstance(shape, Group))
    inner = (each for group in groups for each in settings_of(group).values())
    is_named = all(word in text for word in lower_case(query).split())
    return is_named or any(_is_match(query, in_layers, each) for each in inner)


def matcher(query: str, sections: Iterable[type[Settings]]) -> Callable[[Setting], bool]:
    """The keys that all layers have would match dozens of times, so they come last."""
    every = (setting for section in sections for setting in settings_of(section).values())
    return partial(_is_match, query, not any(_is_match(query, False, each) for each in every))
