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
from gengdi.geo.nodata.background import AmbiguousCodeError, unnamed_code_error

ROOT = Path(gengdi.__file__).parent
PACKAGES = sorted(
    ".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("*/**/__init__.py")
)
TAKES_KEY = re.compile(r"Message|Joined|\w*(Input|Column|Code)Error|(.*[._])?(notes|problems)\.add")


@cache
def modules(package):
    files = ROOT.joinpath(*package.split(".")).glob("*.py")
    return {path.name: ast.parse(path.read_text("utf-8")) for path in files}


@cache
def nodes(package):
    return [node for module in modules(package).values() for node in ast.walk(module)]


@cache
def calls(package):
    """Each call with its place, and with the values that its function assigns to each name."""

    def visit(node, file, assigned):
        if isinstance(node, ast.FunctionDef):
            assigned = assigned | assignments(node)
        if isinstance(node, ast.Call):
            yield f"{file}:{node.lineno}", node, assigned
        for child in ast.iter_child_nodes(node):
            yield from visit(child, file, assigned)

    return [call for file, module in modules(package).items() for call in visit(module, file, {})]


def assignments(function):
    assigned = {}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            target, pairs = node.targets[0], [(node.targets[0], node.value)]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
            for name, value in pairs:
                assigned.setdefault(ast.unparse(name), []).append(value)
    return assigned


def given_names(call, assigned):
    """The names of a call's keywords. None stands for those that only a run can tell."""
    names = {word.arg for word in call.keywords if word.arg}
    for spread in (word.value for word in call.keywords if not word.arg):
        for value in assigned.get(ast.unparse(spread), [spread]):
            names |= {getattr(key, "value", None) for key in getattr(value, "keys", [None])}
    return names


@cache
def text_parameters():
    """The positions and names of the parameters that take a `Text`, by function or record."""
    found = {}
    for node in (node for package in PACKAGES for node in nodes(package)):
        if isinstance(node, ast.FunctionDef):
            declared = [(a.arg, a.annotation) for a in node.args.args if a.annotation]
        elif isinstance(node, ast.ClassDef):
            declared = [(a.target.id, a.annotation) for a in node.body if type(a) is ast.AnnAssign]
        else:
            continue
        for position, (name, annotation) in enumerate(declared):
            if re.match(r"Text\b", ast.unparse(annotation)):
                found.setdefault(node.name, set()).update([position, name])
    return found


def texts(package):
    return catalogue(package) if ROOT.joinpath(*package.split("."), "messages.po").exists() else {}


def fields(template):
    """Each value's format. One that has a format must be a number."""
    return {name: spec for _, name, spec, _ in Formatter().parse(template) if name}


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
    for place, call, assigned in calls(package):
        if not (TAKES_KEY.fullmatch(ast.unparse(call.func)) and call.args):
            continue
        if isinstance(first := call.args[0], ast.BinOp):
            faults.append(f"{place}: a text that is put together")
        given = given_names(call, assigned)
        choices = assigned.get(ast.unparse(first), [first])
        for pattern in (pattern for choice in choices for pattern in patterns(choice)):
            if not (keys := matching(pattern)) and not pattern.startswith("*"):
                faults.append(f"{place}: no key {pattern[:40]}")
            elif keys == [pattern] and None not in given:
                wanted = fields(texts(pattern.rpartition(".")[0])[pattern]["en"])
                faults += [f"{place}: {pattern} lacks {field}" for field in wanted.keys() - given]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("package", PACKAGES)
def test_no_english_phrase_stands_in_for_a_message(package):
    faults = []
    for place, call, _ in calls(package):
        name = ast.unparse(call.func)
        arguments = dict(enumerate(call.args)) | {word.arg: word.value for word in call.keywords}
        wanted = {"label", *text_parameters().get(name.rpartition(".")[2], ())}
        if TAKES_KEY.fullmatch(name):
            wanted = arguments.keys() - {0}
        phrases = (text for key in arguments.keys() & wanted for text in patterns(arguments[key]))
        faults += [f"{place}: {text}" for text in phrases if re.search("[a-z] [a-z]", text)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_key_is_used(package):
    found = {text for name in PACKAGES for node in nodes(name) for text in patterns(node)}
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


def test_an_errors_subclass_keeps_its_attributes_on_its_way_from_a_worker():
    copy = pickle.loads(pickle.dumps(unnamed_code_error(["255"], "land.classes")))
    assert (type(copy), copy.label) == (AmbiguousCodeError, "255")
