"""The project file: its keys, and messages for what is wrong in one."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from gengdi.balance.settings import BalanceSettings
from gengdi.change.settings import ChangeSettings
from gengdi.crops.settings import CropSettings
from gengdi.errors import InputError, Problems
from gengdi.geo.settings import LandSettings, ZoneLayer
from gengdi.geo.text import decode
from gengdi.punctuation import toml_cures
from gengdi.reserve.settings import ReserveSettings
from gengdi.settings import Settings, lower_case
from gengdi.soil.settings import SoilSettings

S = TypeVar("S", bound=Settings)
PROJECT_FILE = "project.toml"


class General(Settings):
    """The keys above the first section."""

    name: str = Field("Region", min_length=1)
    """The region's name."""
    language: Annotated[Literal["en", "zh"], BeforeValidator(lower_case)] = "en"
    """Of the report: en or zh."""
    area_unit: Annotated[Literal["ha", "km2", "mu"], BeforeValidator(lower_case)] = "ha"
    """Of the report: ha, km2 or mu."""
    seed: int = Field(0, ge=0, lt=2**30)
    """The same seed gives the same results."""
    zones: ZoneLayer | None = None
    """The townships or other zones to give figures for; by default the whole region."""


class Project(General):
    land: LandSettings | None = None
    crops: CropSettings | None = None
    soil: SoilSettings | None = None
    change: ChangeSettings | None = None
    reserve: ReserveSettings | None = None
    balance: BalanceSettings | None = None

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if self.balance is not None and not self.reserve:
            raise ValueError("[balance] needs [reserve], and for an account [change] too")
        if (self.change or self.reserve) and not self.land:
            raise ValueError("land: is required by [change] and [reserve]")
        if not (self.change or self.reserve or self.soil or self.crops):
            raise ValueError("there is nothing to run: add [crops], [soil], [change] or [reserve]")
        return self


ProjectLike = str | os.PathLike[str] | Mapping[str, Any] | Project


def project_path(source: str | os.PathLike[str]) -> Path:
    path = Path(source).expanduser().absolute()
    return path / PROJECT_FILE if path.is_dir() else path


def load_project(source: ProjectLike, problems: Problems | None = None) -> Project:
    """From a project file, or from a dictionary of the same keys, whose paths start here."""
    if isinstance(source, Project):
        return source
    if isinstance(source, Mapping):
        return validate(Project, source, None, problems)
    path = project_path(source)
    try:
        text = re.sub("\r\n?", "\n", str(decode(path.read_bytes())))
        keys = tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except tomllib.TOMLDecodeError as error:
        causes = list(toml_cures(text)) or [
            f"{error}. Text needs quotes, and a path with backslashes goes in single quotes"
        ]
        raise InputError(*(f"{path.name}: is not valid TOML: {own}" for own in causes)) from None
    return validate(Project, keys, path, problems)


def validate(
    kind: type[S],
    keys: Mapping[str, Any],
    file: Path | None = None,
    problems: Problems | None = None,
) -> S:
    """With `problems`, faulty keys go there and are left out, so that the files get checked too."""
    folder, prefix = (file.parent, f"{file.name}: ") if file else (Path.cwd(), "")
    try:
        return kind.model_validate(dict(keys), context={"folder": folder})
    except ValidationError as error:
        faults = [prefix + _explain(kind, each) for each in error.errors()]
        places = {each["loc"][:2] for each in error.errors()}
    if problems is not None:
        sound = {
            name: {key: each for key, each in own.items() if (name, key) not in places}
            if isinstance(own, Mapping)
            else own
            for name, own in keys.items()
            if (name,) not in places
        }
        with suppress(InputError):
            found = validate(kind, sound, file)
            for fault in faults:
                problems.add(fault)
            return found
    raise InputError(*faults)


def _sections(annotation: Any) -> Iterator[type[Settings]]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _keys(section: type[Settings]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in section.model_fields.items()}


def _suggest(section: type[Settings], place: tuple[Any, ...]) -> str:
    for part in place[:-1]:
        section = next(_sections(_keys(section).get(part)), section)
    key, known = str(place[-1]), list(_keys(section))
    if key in General.model_fields:
        return "it belongs at the top of the file, above the first [section]"
    inside = [
        f"[{'.'.join(map(str, (*place[:-1], name)))}]"
        for name, annotation in _keys(section).items()
        if isinstance(annotation, type) and key in getattr(annotation, "model_fields", ())
    ]
    homes = inside or [
        f"[{name}]"
        for name, annotation in _keys(Project).items()
        if name != "zones" and any(key in _keys(other) for other in _sections(annotation))
    ]
    if homes:
        return f"it belongs under {' or '.join(homes)}"
    nearest = difflib.get_close_matches(key.lower(), known, n=1)
    return f"did you mean `{nearest[0]}`?" if nearest else f"the keys here are {', '.join(known)}"


def _explain(kind: type[Settings], error: Mapping[str, Any]) -> str:
    place = tuple(part for part in error["loc"] if part != "[key]")
    where = ".".join(str(part) for part in place)
    if error["type"] == "extra_forbidden":
        return f"{where}: unknown key; {_suggest(kind, place)}"
    if error["type"] == "missing":
        return f"{where}: is required"
    if error["type"] == "value_error":
        cause = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type"):
        cause = f"must be a table, as in {{ key = value }}, and is {error['input']!r:.80}"
    else:
        cause = f"{error['msg'][0].lower()}{error['msg'][1:]}, and is {error['input']!r:.80}"
    return f"{where}: {cause}" if where else cause
