"""The files of a run, each with the function that writes it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from gengdi.geo.colours import class_colours
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.legend import Legend
from gengdi.land.screen.outputs import SCREEN_FILES
from gengdi.workflow.inputs import Inputs
from gengdi.workflow.report import write_report
from gengdi.workflow.results import Results
from gengdi.workflow.summary import write_summary

RunWriter = Callable[[Path, Results], None]


def _of_part(name: str, write: Callable[[Path, Any], None], path: Path, results: Results) -> None:
    write(path, getattr(results, name))


def outputs(inputs: Inputs) -> dict[str, RunWriter]:
    """The writers by file name. The names are known before training, to check the folder."""
    files: dict[str, RunWriter] = {}
    if land := inputs.land:
        files["legend.csv"] = lambda path, _: _write_legend(path, land.legend)
    for step, plan in inputs.steps:
        for name, write in step.outputs(plan).items():
            files[f"{step.name}/{name}"] = partial(_of_part, step.name, write)
    if inputs.screen:
        files |= {name: partial(_of_part, "screen", write) for name, write in SCREEN_FILES.items()}
    return files | {"report.html": write_report, "summary.json": write_summary}


def _write_legend(path: Path, legend: Legend) -> None:
    columns = {"code": legend.codes, "label": legend.labels, "name": legend.names}
    write_csv(path, pd.DataFrame(columns).assign(colour=class_colours(legend)))
