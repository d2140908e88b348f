"""Checking keys against a settings class, with messages for what is wrong in them."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import ValidationError

from gengdi.core.errors import InputError, Problems, located
from gengdi.core.messages import Joined, Message, Quoted, listing
from gengdi.core.settings import Settings, as_keys

S = TypeVar("S", bound=Settings)


def validate(
    kind: type[S],
    keys: Mapping[str, Any],
    file: Path | None = None,
    problems: Problems | None = None,
    top_keys: Collection[str] = (),
) -> S:
    """The settings that these keys give, with paths that start at `file`.

    With `problems`, faulty keys are reported there and left out, so that the files get checked too.
    `top_keys` are those that stand above the file's first section.
    """
    context = {"folder": file.parent if file else Path.cwd()}
    try:
        return kind.model_validate(as_keys(dict(keys)), context=context)
    except ValidationError as error:
        causes = [cause for fault in error.errors() for cause in _explain(kind, fault, top_keys)]
        faults = located(file.name if file else "", causes)
        faulty = {fault["loc"][:2] for fault in error.errors()}
    if problems is not None:
        valid_keys = {
            name: {key: value for key, value in section.items() if (name, key) not in faulty}
            if isinstance(section, Mapping)
            else section
            for name, section in keys.items()
            if (name,) not in faulty
        }
        with suppress(InputError):
            settings = validate(kind, valid_keys, file)
            problems.found += faults
            return settings
    raise InputError(*faults)


def _sections(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _keys(section: type[Settings]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def _suggest(root: type[Settings], location: tuple[Any, ...], top_keys: Collection[str]) -> Message:
    section = root
    for part in location[:-1]:
        section = next(_sections(_keys(section).get(part)), section)
    key, known = str(location[-1]), list(_keys(section))
    if key in top_keys:
        return Message("core.belongs_at_top")
    subsections = [
        f"[{'.'.join(map(str, (*location[:-1], name)))}]"
        for name, annotation in _keys(section).items()
        if isinstance(annotation, type) and key in getattr(annotation, "model_fields", ())
    ]
    sections = subsections or [
        f"[{name}]"
        for name, annotation in _keys(root).items()
        if name not in top_keys and any(key in _keys(other) for other in _sections(annotation))
    ]
    if sections:
        return Message("core.belongs_under", sections=Joined("core.or_separator", sections))
    if nearest := difflib.get_close_matches(key.lower(), known, n=1):
        return Message("core.did_you_mean", key=nearest[0])
    return Message("core.known_keys", keys=listing(known, None))


def _explain(
    kind: type[Settings], error: Mapping[str, Any], top_keys: Collection[str]
) -> list[Message]:
    location = tuple(part for part in error["loc"] if part != "[key]")
    given = f"{error['input']!r:.80}"
    match error["type"]:
        case "extra_forbidden":
            causes = [Message("core.unknown_key", advice=_suggest(kind, location, top_keys))]
        case "missing":
            causes = [Message("core.required")]
        case "value_error":
            raised = error["ctx"]["error"]
            causes = getattr(raised, "messages", [Message("core.verbatim", text=raised)])
        case "model_type" | "dict_type":
            causes = [Message("core.must_be_table", value=given)]
        case _:
            rule = error["msg"][0].lower() + error["msg"][1:]
            causes = [Message("core.invalid_value", rule=Quoted(rule), value=given)]
    return located(".".join(map(str, location)), causes)
