"""Flags made from the settings classes, so that commands and the project file cannot differ."""

import glob
import inspect
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from cyclopts import Parameter
from pydantic.fields import FieldInfo

from gengdi.errors import InputError
from gengdi.punctuation import toml_cures
from gengdi.settings import Settings

Section = tuple[str, type[Settings]]
"""A section's name in the project file ("" for the top), and its settings class."""
Threads = Annotated[
    int | None, Parameter(help="How many to use on this machine. Default: all.", group="Running")
]
Scheduler = Annotated[
    str | None,
    Parameter(help="The address of a Dask cluster that shares the files.", group="Running"),
]
Fresh = Annotated[
    bool, Parameter(help="Redo also the steps that are unchanged.", group="Running", negative=())
]
RUNNING = {"threads": (Threads, None), "scheduler": (Scheduler, None), "fresh": (Fresh, False)}
ALIASES = {"covariates": ["--covariate"], "control_points": ["--gcps"]}


def _is_list(annotation: Any) -> bool:
    origin = get_origin(annotation)
    return origin is list or (origin is not dict and any(map(_is_list, get_args(annotation))))


def _flag(name: str, field: FieldInfo, group: str) -> inspect.Parameter:
    several = _is_list(field.annotation)
    has_default = (
        field.default is not None and not field.is_required() and not field.default_factory
    )
    text = f"{field.description} Default: {field.default}." if has_default else field.description
    names = [f"--{name}".replace("_", "-"), *ALIASES.get(name, ())]
    flag = Parameter(
        name=names, help=text, group=group, consume_multiple=several, negative=(), metavar="VALUE"
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if field.is_required() else None,
        annotation=Annotated[list[str] | None if several else str | None, flag],
    )


def parse_value(text: str | list[str]) -> Any:
    """Text as it is, unless it is a table in braces, written as in the project file."""
    if isinstance(text, list):
        return [parse_value(each) for each in text]
    if not text.startswith(("{", "｛")):
        return text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        cause = "; ".join(own.partition(": ")[2] for own in toml_cures(text)) or error
        # Windows PowerShell drops the double quotes inside an argument.
        raise InputError(
            f"{text} is not a valid TOML table: {cause}. On a command line, put the table in "
            "double quotes, and each text within it in single quotes"
        ) from None


def one_layer(words: list[str]) -> Any:
    """Several words are its files, as a Unix shell has expanded a pattern."""
    return parse_value(words[0]) if len(words) == 1 else words


def dated(maps: list[str]) -> dict[int, Any]:
    """From YEAR=PATH, or a path whose file name holds one year. A year may have several sheets."""
    found: dict[int, list[str]] = {}
    # A Windows shell leaves patterns to the program.
    for text in [name for each in maps for name in sorted(glob.glob(each)) or [each]]:  # noqa: PTH207
        if stated := re.fullmatch(r"(\d{4})=(.+)", text):
            years, text = [stated[1]], stated[2]
        else:
            years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", Path(text).name)
        if len(years) != 1:
            raise InputError(f"{text}: its name does not tell its year; write YEAR={text}")
        found.setdefault(int(years[0]), []).append(text)
    return {year: one_layer(sheets) for year, sheets in found.items()}


class Argument(NamedTuple):
    """The key that a command takes first, without a flag."""

    section: str
    key: str
    help: str
    kind: Any
    parse: Callable[[Any], Any]
    after: str | None = None
    """A flag of several values that it may also follow, as in `--target om samples.csv`."""


MAPS_HELP = "The land maps, as YEAR=PATH, or as paths whose names hold the year."
MAPS = Argument("land", "maps", MAPS_HELP, list[str], dated)
POINTS = Argument(
    "soil",
    "points",
    "The samples: a table or a layer of points.",
    str | None,
    parse_value,
    "target",
)
IMAGE_HELP = "The image: a file, its band files or sheets, or a Sentinel-2 product."
IMAGE = Argument("crops", "image", IMAGE_HELP, list[str], one_layer)


def step_command(
    first: Argument,
    sections: list[Section],
    run: Callable[..., None],
    file: Path | None = None,
    check_default: Callable[[dict[str, Any], Path], None] | None = None,
) -> Callable[..., None]:
    """A command with one flag per key of the sections, which runs the project that they spell.

    It writes a folder, or else a `file` with this default name. `check_default` may refuse
    that place, which the user has not chosen.
    """
    places: dict[str, tuple[str, str]] = {}
    flags = []
    for section, settings in sections:
        for key, field in settings.model_fields.items():
            if key != first.key:
                name = f"{section}_{key}" if key in places else key
                places[name] = section, key
                flags.append(_flag(name, field, section.capitalize() or "General"))

    default = file or Path(f"{sections[-1][0]}-results")

    def command(given: Any = None, /, *, out: Path = default, **values: Any) -> None:
        if given is None and first.after:
            if len(values[first.after]) < 2 or not Path(values[first.after][-1]).suffix:
                raise InputError(f"{first.key.upper()} is required. {first.help}")
            given = values[first.after].pop()
        project: dict[str, Any] = {section: {} for section, _ in sections if section}
        project[first.section][first.key] = first.parse(given)
        running = {name: values.pop(name) for name in RUNNING if name in values}
        for name, value in values.items():
            section, key = places[name]
            if value is not None:
                (project[section] if section else project)[key] = parse_value(value)
        if check_default and out is default:
            check_default(project, out)
        run(project, out, **running)

    out_help = "The new file." if file else "The folder for the results."
    given, out, _ = inspect.signature(command).parameters.values()
    parameters = [
        given.replace(
            name=first.key,
            default=None if first.after else inspect.Parameter.empty,
            annotation=Annotated[first.kind, Parameter(help=first.help)],
        ),
        out.replace(annotation=Annotated[Path, Parameter(help=out_help, group="General")]),
        *flags,
        *(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=usual, annotation=kind)
            for name, (kind, usual) in RUNNING.items()
            if not (file and name == "fresh")
        ),
    ]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command
