"""`gengdi init`: a commented project file to start from."""

import os
from importlib.resources import files
from pathlib import Path

from gengdi.core.errors import InputError
from gengdi.workflow.project import PROJECT_FILE


def init(folder: str | os.PathLike[str] = ".") -> Path:
    """Writes a commented project file into a folder, and returns its path."""
    path = Path(folder).expanduser().absolute() / PROJECT_FILE
    if path.exists():
        raise InputError(f"{path}: exists already, and is left as it is")
    text = files("gengdi.workflow").joinpath("template.toml").read_text("utf-8")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    return path
