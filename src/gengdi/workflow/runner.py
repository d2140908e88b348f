"""A whole run: check, compute, write."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gengdi.core import progress
from gengdi.core.messages import Message
from gengdi.learn.checkpoints import Checkpoints
from gengdi.runtime.cache import ResultCache
from gengdi.runtime.cluster import connected
from gengdi.runtime.files import RESULTS
from gengdi.runtime.threads import limited
from gengdi.runtime.tiles import map_jobs
from gengdi.workflow.folder import SharedFolder
from gengdi.workflow.inputs import Inputs, read_inputs
from gengdi.workflow.outputs import RunWriter, outputs
from gengdi.workflow.project import ProjectLike, project_path
from gengdi.workflow.results import Results, run_steps

MAX_WRITERS = 3  # each may hold a few copies of a whole map
Place = str | os.PathLike[str]


def results_folder(project: ProjectLike, out: Place | None) -> SharedFolder:
    home = project_path(project).parent if isinstance(project, str | os.PathLike) else Path.cwd()
    return SharedFolder(
        Path(home / "results" if out is None else out).expanduser().absolute(), RESULTS
    )


def check(project: ProjectLike, out: Place | None = None, *, threads: int | None = None) -> Inputs:
    """Reads every input, and raises one `InputError` with all the faults found. Trains nothing.

    With `out`, it also checks that the results can be written there.
    """
    with limited(threads):
        inputs = read_inputs(project)
    if out is not None:
        results_folder(project, out).check(outputs(inputs), inputs.files)
    return inputs


def compute(project: ProjectLike, *, threads: int | None = None) -> Results:
    """Runs a project and returns its results, without writing anything."""
    with limited(threads):
        return run_steps(read_inputs(project), Checkpoints())


def run(
    project: ProjectLike,
    out: Place | None = None,
    *,
    fresh: bool = False,
    threads: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Runs a project and writes its results to `out`: by default `results`, beside the file.

    What the last run there has computed from the same inputs is kept, unless `fresh` is set.
    `threads` is how many this machine may use, and `scheduler` the address of a Dask cluster.
    """
    with limited(threads):
        inputs = read_inputs(project)
        folder, writers = results_folder(project, out), outputs(inputs)
        checkpoints = Checkpoints(folder.checkpoints, cache := ResultCache(folder.cache, fresh))
        with folder.replacing(writers, inputs.files) as staging:
            if fresh:
                checkpoints.clear()
            with connected(scheduler, folder.shipped):
                results = run_steps(inputs, checkpoints)
            _write(writers, staging, results)
            checkpoints.clear()
            cache.evict_outdated()
    return replace(
        results, folder=folder.path, set_aside=tuple(folder.set_aside), cache_hits=cache.hits
    )


def _write(writers: Mapping[str, RunWriter], staging: Path, results: Results) -> None:
    def write(name: str) -> None:
        writers[name](staging / name, results)

    folders = tuple(f"{step.name}/" for step, _ in results.inputs.steps if step.writes_in_turn)
    alone = [name for name in writers if name.startswith(folders)]
    with progress.task(Message("workflow.writing_large") if alone else None):
        for name in alone:
            write(name)
    # The report comes last in the folder, and takes the longest.
    map_jobs(
        write,
        [name for name in list(writers)[::-1] if name not in alone],
        Message("workflow.writing"),
        MAX_WRITERS,
    )
