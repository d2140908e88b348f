"""The results of an earlier run, from its folder alone."""

import json
import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from gengdi.core import InputError, listing
from gengdi.core.messages import LANGUAGES
from gengdi.report.notebook.display import Display
from gengdi.report.notebook.loaded import (
    LoadedResult,
    NotStoredError,
    Record,
    StoredRun,
)
from gengdi.report.numbers import PER_HECTARE
from gengdi.runtime.files import RESULTS, SUMMARY_FILE
from gengdi.workflow.notebook import ResultsView
from gengdi.workflow.steps import STEPS

FORMAT_VERSION = 1
"""That of `summary.json`."""


class LoadedResults(ResultsView):
    """What `load` returns. It has the names of `Results`, as far as the files hold them.

    Each step's result is an attribute under the name of its section, or None. Beside its usual
    names, it has each CSV file as a table, each key of its summary, and `raster(name)` for any of
    its GeoTIFFs. Tables have the six decimals of their files. The inputs are not there: `inputs`,
    `change.land` and the like raise an `InputError` that lists what is.
    """

    folder: Path
    """The folder that the results are read from."""
    summary: Record
    """The contents of `summary.json`."""
    set_aside = reused = ()

    def __init__(self, run: StoredRun) -> None:
        self._run, self.folder, self.summary = run, run.folder, run.summary
        summary = run.summary
        display = Display(
            summary.get("language", "en"),
            summary.get("area_unit", "ha"),
            max(map(int, summary.land.settings.maps)) if "land" in summary else 0,
        )
        if display.language not in LANGUAGES or display.area_unit not in PER_HECTARE:
            raise ValueError(display)
        self.steps = {
            step.name: resolve_name(step.loaded)(run, step.name, Record(**summary[step.name]))
            for step in STEPS
            if step.name in summary
        }
        for result in self.steps.values():
            result.show_as(display)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or any(step.name == name for step in STEPS):
            return super().__getattr__(name)
        known = listing((known for known in dir(self) if not known.startswith("_")), None)
        raise NotStoredError("report.notebook.not_stored", name=name, known=known)

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def screen(self) -> Record | None:
        """The eligibility screen's `table` of rules, and its map `excluded`."""
        if not (self.folder / "balance" / "rules.csv").is_file():
            return None
        files = LoadedResult(self._run, "balance", Record())
        table = files.rules
        if balance := self.summary.get(
            "balance"
        ):  # The file is blank where a rule was not applied.
            table["applied_to"] = table["rule"].map(dict(balance.rules))
        return Record(table=table, excluded=files.raster("excluded"))


def _find(folder: Path) -> Path:
    if folder.is_file():  # It may be the project file, the report or the summary.
        folder = folder.parent
    for candidate in (folder, folder / RESULTS):
        if (candidate / SUMMARY_FILE).is_file():
            return candidate
    raise InputError("workflow.no_results_to_load", folder=folder)


def load(folder: str | os.PathLike[str] = ".") -> LoadedResults:
    """Open the results of an earlier run, with no inputs and no computing.

    Maps and tables are read when they are first used. Nothing is written, and nothing in the
    folder is run as code.

    Parameters
    ----------
    folder : path
        A results folder, or a project's folder that holds `results`.

    Returns
    -------
    LoadedResults

    Raises
    ------
    InputError
        If the folder holds no results, or their summary is damaged or of a later format.
    """
    if not isinstance(folder, str | os.PathLike):
        raise InputError("core.give_path")
    found = _find(Path(folder).expanduser().absolute())
    path = found / SUMMARY_FILE
    try:
        summary = json.loads(data := path.read_bytes(), object_hook=Record)
        if (version := summary["format_version"]) <= FORMAT_VERSION:
            results = LoadedResults(StoredRun(found, summary, data))
            if not results.steps or not isinstance(results.name, str):
                raise ValueError(path)
            # The scores read most of the summary, so that damage shows here and not later.
            listing(score.sentence for score in results.scores)
            return results
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        raise InputError("workflow.summary_unreadable", path=path) from None
    raise InputError("workflow.summary_too_new", path=path, version=version)
