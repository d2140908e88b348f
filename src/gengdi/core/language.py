"""The ways to name a language, and that of the machine."""

import ctypes
import os
import re
import sys
from typing import Annotated, Any, Literal, TextIO

from pydantic import BeforeValidator

from gengdi.core.errors import InputError
from gengdi.core.settings import lower_case

SPELLINGS = {
    "en": r"en([-_.@].*)?|english|英[文语]",
    "zh": r"zh([-_.@].*)?|cn|chinese|(简体)?中文|汉语",
}
LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")
"""In gettext's order: the first that is set decides."""
PRIMARY_LANGUAGE, LANG_CHINESE = 0x3FF, 0x04  # These are from Windows' winnt.h.


def known_language(name: Any) -> str | None:
    """en or zh, for a name such as ZH, zh-CN, en_GB.UTF-8 or 中文. None for any other."""
    typed = lower_case(str(name))
    return next((code for code, names in SPELLINGS.items() if re.fullmatch(names, typed)), None)


def language_code(name: Any) -> str:
    if not (code := known_language(name)):
        raise InputError("core.no_such_language", name=name)
    return code


def system_language() -> str:
    """English, unless the locale asks for Chinese, or else Windows shows its menus in it."""
    if names := next(filter(None, map(os.environ.get, LOCALE_VARIABLES)), None):
        return next(filter(None, map(known_language, names.split(":"))), "en")
    if sys.platform == "win32":
        menus = ctypes.windll.kernel32.GetUserDefaultUILanguage()
        return "zh" if menus & PRIMARY_LANGUAGE == LANG_CHINESE else "en"
    return "en"


def readable_language(language: str, stream: TextIO) -> str:
    """English for a stream whose code page would turn Chinese into question marks."""
    encoding = getattr(stream, "encoding", None) or "utf-8"  # A GIS's console may state none.
    return language if "中".encode(encoding, "ignore") else "en"


Language = Annotated[Literal["en", "zh"], BeforeValidator(language_code)]
