"""The complaints of the libraries themselves, as they word them, come out in Chinese."""

import errno
import os
import re
import tomllib
from pathlib import Path
from string import Formatter
from typing import get_args

import pytest

import gengdi
from gengdi.core import InputError, Message, Quoted
from gengdi.core.messages import read_entries
from gengdi.core.settings import Settings
from gengdi.core.validation import validate
from gengdi.crops.prepare.settings import PrepareSettings

ENGLISH_PHRASE = re.compile(r"[A-Za-z]{2,} [a-z]{2,}")
BAD_VALUES = [-1e9, 0, 0.5, 33, 10**9, float("nan"), "", "?", None, True]
BAD_VALUES += [[], [[]], [1] * 300, {}, {1: []}, {"path": 1}]


def test_the_chinese_takes_only_values_that_the_english_has():
    for _, english, chinese in read_entries(Path(gengdi.__file__).parent / "core" / "quoted.po"):
        given, taken = ({part[1] for part in Formatter().parse(t)} for t in (english, chinese))
        assert taken - {None} <= given and chinese, english


@pytest.mark.parametrize(
    "text",
    [
        *("=", "a", "a =", "a = 1 2", "a = 'b", 'a = "b', 'a = "b\n', "a = 'b\nc'", r'a = "D:\d"'),
        *(r'a = "C:\Users"', "a = [1 2]", "a = { b = 1", "a = { b = 1, b = 2 }", "a. = 1", "[a"),
        *("[[a]", "[a]\n[a]", "a = 1\na = 2", "a = {}\n[a.b]", "a = 2021-02-30", "# \0"),
        "[a.b]\n[a]\nb.c = 1",
    ],
)
def test_toml(text):
    with pytest.raises(tomllib.TOMLDecodeError) as raised:
        tomllib.loads(text)
    message = Message("core.verbatim", text=raised.value)
    assert message.en == str(raised.value)
    assert not re.search("[a-z]{3}", message.zh), message.zh


def settings_within(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
        for field in annotation.model_fields.values():
            yield from settings_within(field.annotation)
    for inner in get_args(annotation):
        yield from settings_within(inner)


def test_every_setting_refuses_bad_values_in_chinese():
    faults = set()
    for kind in {PrepareSettings, *settings_within(gengdi.Project)}:
        for value in BAD_VALUES:
            keys = {field.alias or name: value for name, field in kind.model_fields.items()}
            try:
                validate(kind, keys)
            except InputError as error:
                faults.update(error.messages)
    assert len(faults) > 1000
    chinese = (re.sub("`.*?`|'.*?'", "", fault.zh) for fault in faults)
    assert not {text[:150] for text in chinese if ENGLISH_PHRASE.search(text)}


@pytest.mark.parametrize("name", ["ENOENT", "EACCES", "ENOSPC", "EROFS", "EISDIR", "ENAMETOOLONG"])
def test_the_systems_errors(name):
    number = getattr(errno, name)
    error = OSError(number, os.strerror(number), "a {b}: c")
    assert Quoted(error).zh == f"'a {{b}}: c'：{Quoted(error.strerror).zh}"
    assert not re.search("[a-z]", Quoted(error.strerror).zh)


def test_unknown_words_are_kept():
    assert Quoted("core.none {x}").zh == "core.none {x}"
