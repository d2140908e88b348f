"""The commands. Each calls the library, which imports its heavy parts on first use."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import gengdi
from gengdi.balance.settings import BalanceSettings
from gengdi.change.settings import ChangeSettings
from gengdi.cli import change_display, console, display
from gengdi.cli.crop_commands import crops
from gengdi.cli.flags import (
    IMAGE,
    MAPS,
    POINTS,
    Fresh,
    Scheduler,
    Section,
    Threads,
    parse_value,
    step_command,
)
from gengdi.crops.settings import CropSettings
from gengdi.geo.settings import LandSettings
from gengdi.notes import Notes
from gengdi.reserve.settings import ReserveSettings
from gengdi.soil.settings import SoilSettings
from gengdi.workflow.project import PROJECT_FILE, General, ProjectLike, project_path

Out = Annotated[
    Path | None, Parameter(help="The folder for the results. Default: results, beside the project.")
]
app = App(name="gengdi", help=gengdi.__doc__, version=gengdi.__version__, help_format="plaintext")


def _run(project: ProjectLike, out: Path | None, **running: Any) -> None:
    with console.progress_bars():
        results = gengdi.run(project, out, **running)
    display.results(results)


def _check_soil_folder(project: dict[str, Any], out: Path) -> None:
    from gengdi.workflow.soil_outputs import check_same_properties

    if soil := gengdi.load_project(project).soil if out.exists() else None:
        check_same_properties(soil, out)


@app.command(sort_key=0)
def demo(folder: Path = Path("demo"), /) -> None:
    """Write a small synthetic county with every layer, and run it."""
    with console.progress_bars():
        results = gengdi.demo(folder)
    display.results(results)


@app.command(sort_key=1)
def init(folder: Path = Path(), /) -> None:
    """Write a commented project file."""
    console.say(f"Wrote {gengdi.init(folder)}. Put in your files, then run `gengdi check` on it.")


@app.command(sort_key=2)
def check(
    project: Path = Path(PROJECT_FILE), /, *, out: Out = None, threads: Threads = None
) -> None:
    """Read every input and report all problems at once. Train nothing."""
    with console.progress_bars():
        inputs = gengdi.check(
            project, out or project_path(project).parent / "results", threads=threads
        )
    display.inputs(inputs)


@app.command(sort_key=3)
def run(
    project: Path = Path(PROJECT_FILE),
    /,
    *,
    out: Out = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    fresh: Fresh = False,
) -> None:
    """Run the sections of a project file, and write maps, tables and a report."""
    _run(project, out, threads=threads, scheduler=scheduler, fresh=fresh)


@app.command(sort_key=99)
def compare(
    start: str,
    observed: str,
    simulated: str,
    *,
    crs: str | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Score any simulated map against the observed one, beside three naive maps.

    Parameters
    ----------
    start
        The map that the simulation started from.
    observed
        The real map of the later date.
    simulated
        The simulated map of that date.
    crs
        The coordinate system of the maps that state none.
    json
        Print the scores as JSON.
    """
    notes = Notes()
    with console.progress_bars():
        scores = gengdi.compare(
            parse_value(start), parse_value(observed), parse_value(simulated), crs, notes
        )
    if json:
        from gengdi.workflow.summary import to_json

        print(to_json(asdict(scores) | {"notes": [note.en for note in notes]}))
    else:
        console.notes(notes)
        change_display.comparison(scores)


COMMON: list[Section] = [("", General), ("land", LandSettings)]
CHANGE, RESERVE = ("change", ChangeSettings), ("reserve", ReserveSettings)
BALANCE = ("balance", BalanceSettings)
STEPS: tuple[tuple[str, list[Section], str], ...] = (
    ("change", [CHANGE], "Forecast land change, without a project file."),
    ("reserve", [BALANCE, RESERVE], "Map where cropland can be made up, without a project file."),
    (
        "balance",
        [CHANGE, RESERVE, BALANCE],
        "Do both, and keep each zone's account, without a project file.",
    ),
)
for position, (name, sections, text) in enumerate(STEPS, 4):
    command = step_command(MAPS, [*COMMON, *sections], _run)
    app.command(command, name=name, help=text, sort_key=position)
app.command(
    step_command(
        POINTS, [("", General), ("soil", SoilSettings)], _run, check_default=_check_soil_folder
    ),
    name="soil",
    help="Map soil properties from samples, without a project file.",
    sort_key=4 + len(STEPS),
)
crops.default(step_command(IMAGE, [("", General), ("crops", CropSettings)], _run))
crops.sort_key = 5 + len(STEPS)
app.command(crops)
