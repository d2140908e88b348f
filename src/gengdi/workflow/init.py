"""`gengdi init`: a project file to start from."""

import os
from pathlib import Path

from gengdi.core import InputError, Quoted
from gengdi.core.language import language_code
from gengdi.runtime.files import new_file
from gengdi.workflow.project import PROJECT_FILE, template
from gengdi.workflow.scan.proposal import Proposal
from gengdi.workflow.scan.writing import commented_project


def init(folder: str | os.PathLike[str] = ".", language: str = "en", scan: bool = False) -> Path:
    """Write a commented `project.toml` to start from.

    Parameters
    ----------
    folder : path, default: the working directory
        Where to write it. The folder is made if it is missing.
    language : {"en", "zh"}, default "en"
        Of its comments and examples. The Chinese file asks for a report in Chinese and in 亩.
    scan : bool, default False
        Look at the files in the folder and its subfolders, and write a project that uses them.
        What the files do not tell stands in it as questions, in comments.

    Returns
    -------
    Path
        The new file.

    Raises
    ------
    InputError
        If the folder has a `project.toml` already, or cannot be written to.
    """
    return write_project(Path(folder), language_code(language), scan)[0]


def _require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError("workflow.project_exists", path=path)


def create_project(path: Path, text: str) -> None:
    """The file appears whole or not at all, and replaces none."""
    _require_absent(path)
    try:
        with new_file(path, path.suffix.lower()) as draft:
            draft.write_text(text, "utf-8")
    except OSError as error:
        raise InputError("workflow.cannot_write", path=path, cause=Quoted(error.strerror)) from None


def write_project(folder: Path, language: str, scan: bool) -> tuple[Path, Proposal | None]:
    """Where a scan finds nothing to use, the file is the one with examples."""
    _require_absent(path := folder.expanduser().absolute() / PROJECT_FILE)
    text, proposal = template("project", language), None
    if scan:
        from gengdi.workflow.scan.propose import propose

        if not (proposal := propose(path.parent)).is_empty:
            text = commented_project(proposal, language)
    create_project(path, text)
    return path, proposal
