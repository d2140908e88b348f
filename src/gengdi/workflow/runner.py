"""A whole run: check, compute, write."""

import os
from dataclasses import replace
from pathlib import Path

from gengdi import progress
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.kept import Kept
from gengdi.workflow.folder import RESULTS, SharedFolder
from gengdi.workflow.inputs import check
from gengdi.workflow.outputs import outputs
from gengdi.workflow.project import ProjectLike, project_path
from gengdi.workflow.steps import Results, run_steps


def run(
    project: ProjectLike, out: str | os.PathLike[str] | None = None, *, fresh: bool = False
) -> Results:
    """Runs a project and writes its results to `out`: by default `results`, beside the file.

    What the last run there has computed from the same inputs is kept, unless `fresh` is set.
    """
    inputs = check(project)
    home = project_path(project).parent if isinstance(project, str | os.PathLike) else Path.cwd()
    out = home / "results" if out is None else out
    folder, writers = SharedFolder(Path(out).expanduser().absolute(), RESULTS), outputs(inputs)
    checkpoints = Checkpoints(folder.checkpoints, kept := Kept(folder.kept, fresh))
    with folder.replacing(writers, inputs.files) as staging:
        results = run_steps(inputs, checkpoints)
        with progress.task("Writing results", len(writers)) as advance:
            for name, write in writers.items():
                write(staging / name, results)
                advance()
        checkpoints.clear()
        kept.tidy()
    return replace(
        results, folder=folder.path, set_aside=tuple(folder.set_aside), reused=kept.reused
    )
