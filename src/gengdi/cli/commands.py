"""The commands. Each calls the library, which imports its heavy parts on first use."""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import gengdi
from gengdi.cli import console
from gengdi.cli.flags import Fresh, Scheduler, Section, Threads, step_command
from gengdi.core.commands import Command, FileCommand
from gengdi.core.messages import Message
from gengdi.land.settings import General, LandSettings
from gengdi.report.blocks import Block, Paragraph
from gengdi.workflow.project import PROJECT_FILE, ProjectLike, project_path
from gengdi.workflow.steps import STEPS

Out = Annotated[
    Path | None, Parameter(help="The folder for the results. Default: results, beside the project.")
]
app = App(name="gengdi", help=gengdi.__doc__, version=gengdi.__version__, help_format="plaintext")


def _printing(command: Callable[..., Iterable[Block]]) -> Callable[..., None]:
    """Shows progress bars while the command works, and then the blocks that it returns."""

    @wraps(command)
    def run_and_print(*arguments: Any, **flags: Any) -> None:
        with console.progress_bars():
            blocks = list(command(*arguments, **flags))
        console.show(blocks)

    return run_and_print


def _described(results: Any) -> Iterable[Block]:
    from gengdi.workflow.overview import describe_results

    return describe_results(results)


@_printing
def _run(project: ProjectLike, out: Path | None, **running: Any) -> Iterable[Block]:
    return _described(gengdi.run(project, out, **running))


@app.command(sort_key=0)
@_printing
def demo(folder: Path = Path("demo"), /) -> Iterable[Block]:
    """Write a small synthetic county with every layer, and run it."""
    return _described(gengdi.demo(folder))


@app.command(sort_key=1)
def init(folder: Path = Path(), /) -> None:
    """Write a commented project file."""
    console.show([Paragraph(Message("cli.wrote_project", path=gengdi.init(folder)))])


@app.command(sort_key=2)
@_printing
def check(
    project: Path = Path(PROJECT_FILE), /, *, out: Out = None, threads: Threads = None
) -> Iterable[Block]:
    """Read every input and report all problems at once. Train nothing."""
    from gengdi.workflow.overview import describe_inputs

    out = out or project_path(project).parent / "results"
    return describe_inputs(gengdi.check(project, out, threads=threads))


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


def _of_sections(command: Command) -> Callable[..., None]:
    settings = {"land": LandSettings} | {step.name: step.settings for step in STEPS}
    sections: list[Section] = [
        ("", General),
        *((name, settings[name]) for name in command.sections),
    ]
    return step_command(command.argument, sections, _run, None, command.check_default_folder)


def _of_file(command: FileCommand) -> Callable[..., None]:
    section = command.argument.section

    @_printing
    def write(keys: dict[str, Any], out: Path, **running: Any) -> Iterable[Block]:
        return command.run(out=out, **running, **keys[section])

    return step_command(
        command.argument, [(section, command.settings)], write, command.default_file
    )


for position, step in enumerate(STEPS, 4):
    if declared := step.command:
        app.command(_of_sections(declared), name=step.name, help=declared.help, sort_key=position)
    for words, tool in step.tools.items():
        *group, name = words.split()
        parent = app[group[0]] if group else app
        if isinstance(tool, FileCommand):
            parent.command(_of_file(tool), name=name, help=tool.help)
        else:
            parent.command(_printing(tool), name=name, sort_key=None if group else 99)
