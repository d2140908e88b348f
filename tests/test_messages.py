"""The catalogues against the source: every key is there, in both languages, with its values."""

import ast
import pickle
import re
from functools import cache
from pathlib import Path
from string import Formatter

import pytest

import gengdi
from gengdi.core import InputError, Message, about, listing
from gengdi.core.messages import KEY, catalogue

ROOT = Path(gengdi.__file__).parent
PACKAGES = sorted(
    ".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("*/**/__init__.py")
)
TAKES_KEY = re.compile(r"Message|\w*InputError|(.*[._])?(notes|problems)\.add")
TAKES_TEXT = re.compile(r"(progress\.)?(task|announce)")


@cache
def nodes(package):
    files = ROOT.joinpath(*package.split(".")).glob("*.py")
    return [(path.name, n) for path in files for n in ast.walk(ast.parse(path.read_text("utf-8")))]


def texts(package):
    return catalogue(package) if ROOT.joinpath(*package.split("."), "messages.po").exists() else {}


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def patterns(node):
    """What a key's expression may give. A part that is computed may be any name."""
    if isinstance(node, ast.IfExp):
        return patterns(node.body) + patterns(node.orelse)
    if isinstance(node, ast.JoinedStr):
        return [
            "".join(getattr(p, "value", 0) if type(p) is ast.Constant else "*" for p in node.values)
        ]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def matching(pattern):
    package = pattern.rpartition(".")[0]
    wanted = re.compile(re.escape(pattern).replace(r"\*", r"\w*"))
    return [key for key in (texts(package) if package in PACKAGES else ()) if wanted.fullmatch(key)]


@pytest.mark.parametrize("package", PACKAGES)
def test_both_languages_take_the_same_values(package):
    for key, text in texts(package).items():
        assert KEY.fullmatch(key) and key.rpartition(".")[0] == package
        assert text["zh"] and fields(text["en"]) == fields(text["zh"]), key
        has_words = re.search(r"[a-z]{3} [a-z]{3}", re.sub(r"\{.*?\}", "", text["en"]))
        assert not has_words or re.search("[\u4e00-\u9fff]", text["zh"]), key


@pytest.mark.parametrize("package", PACKAGES)
def test_every_message_is_a_key_that_is_given_its_values(package):
    faults = []
    for file, call in nodes(package):
        if not isinstance(call, ast.Call):
            continue
        name, place = ast.unparse(call.func), f"{file}:{call.lineno}"
        labels = [word.value for word in call.keywords if word.arg == "label"]
        labels += call.args[:1] if TAKES_TEXT.fullmatch(name) else []
        faults += [
            f"{place}: a label without a key"
            for label in labels
            if patterns(label) and " " in patterns(label)[0]
        ]
        if not (TAKES_KEY.fullmatch(name) and call.args):
            continue
        if isinstance(call.args[0], ast.BinOp):
            faults.append(f"{place}: a text that is put together")
        given = {word.arg for word in call.keywords}
        for pattern in patterns(call.args[0]):
            if not (keys := matching(pattern)) and not pattern.startswith("*"):
                faults.append(f"{place}: no key {pattern[:40]}")
            elif keys == [pattern] and None not in given:
                wanted = fields(texts(pattern.rpartition(".")[0])[pattern]["en"])
                faults += [f"{place}: {pattern} lacks {field}" for field in wanted - given]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_key_is_used(package):
    found = {text for name in PACKAGES for _, node in nodes(name) for text in patterns(node)}
    used = {key for text in found if text.startswith(f"{package}.") for key in matching(text)}
    assert not texts(package).keys() - used


def test_a_message_within_a_message_follows_its_language():
    message = Message("workflow.zones", names=listing("abcd", 2))
    assert (message.en, message.zh) == ("Zones: a, b and 2 more", "分区：a、b，另有 2 项")


def test_users_text_is_never_taken_for_a_key_or_a_field():
    assert Message("workflow.zones", names="core.none {x}").en == "Zones: core.none {x}"


def test_an_error_keeps_both_languages_on_its_way_from_a_worker():
    with pytest.raises(InputError) as raised, about("a.tif"):
        raise InputError("core.did_you_mean", key=Path("b"))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert copy.problems == ("a.tif: did you mean `b`?",)
    assert copy.messages[0].zh == "a.tif：是否应为 `b`？"
