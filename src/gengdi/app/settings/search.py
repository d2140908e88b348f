"""Finding a setting by its title, its key or its help, in either language."""

from gengdi.core.help import help_text
from gengdi.core.messages import LANGUAGES, translate
from gengdi.core.settings import lower_case
from gengdi.core.shapes import Group, Setting, settings_of, within
from gengdi.core.titles import setting_title


def is_match(query: str, setting: Setting) -> bool:
    """Whether it, or a setting within it, has every word of the query."""
    texts = setting.key, setting_title(setting), help_text(setting.field.description or "")
    text = lower_case(" ".join(translate(t, language) for t in texts for language in LANGUAGES))
    if all(word in text for word in lower_case(query).split()):
        return True
    groups = (shape.settings for shape in within(setting.shape) if isinstance(shape, Group))
    return any(is_match(query, inner) for group in groups for inner in settings_of(group).values())
