"""The short names that a form gives to sections, settings and their choices.

They are in the `titles.po` of the package that declares the setting. `msgctxt` is a key, or
`Class.key` where the package has it in two meanings; `key=word` for a choice; or a class's name.
`Class:about` is a sentence on its section.
"""

from functools import cache
from pathlib import Path

from gengdi.core.messages import Text, Translated, read_entries
from gengdi.core.settings import Settings
from gengdi.core.shapes import Setting


@cache
def titles_in(package: str) -> dict[str, Translated]:
    path = Path(__file__).parents[1] / package / "titles.po"
    entries = read_entries(path) if path.is_file() else ()
    return {key: Translated({"en": english, "zh": chinese}) for key, english, chinese in entries}


def _titles(owner: type[Settings]) -> dict[str, Translated]:
    return titles_in(owner.__module__.removeprefix("gengdi.").partition(".")[0])


def _title(owner: type[Settings], key: str) -> Translated | None:
    titles = _titles(owner)
    return titles.get(f"{owner.__name__}.{key}") or titles.get(key)


def section_title(settings: type[Settings], name: str) -> Text:
    return _title(settings, settings.__name__) or name


def section_purpose(settings: type[Settings]) -> Text:
    return _title(settings, f"{settings.__name__}:about") or ""


def setting_title(setting: Setting) -> Text:
    return _title(setting.owner, setting.key) or setting.key


def choice_title(setting: Setting, word: object) -> Text:
    """Models to `compare` have the titles of the package's other setting with the same word."""
    titles = _titles(setting.owner)
    alike = (title for key, title in titles.items() if key.endswith(f"={word}"))
    return titles.get(f"{setting.key}={word}") or next(alike, str(word))
