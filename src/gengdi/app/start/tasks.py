"""The page's jobs. They import their libraries in their own process, so the page comes at once."""

from itertools import count
from pathlib import Path

from gengdi.core import Message
from gengdi.workflow.scan.proposal import Preview, Proposal
from gengdi.workflow.scan.roles import Place


def scan(folder: Path, places: list[Place]) -> Proposal:
    from gengdi.workflow.scan.previews import propose_with_previews

    return propose_with_previews(folder, places)


def look_at(folder: Path, places: list[Place]) -> dict[Place, Preview]:
    from gengdi.workflow.scan.previews import previews_of

    return previews_of(folder, places)


def write_demo(folder: Path, language: str) -> Path:
    """Into a subfolder that is not there yet."""
    from gengdi.workflow.demo import write_county

    name = Message("app.start.demo_folder").text(language)
    choices = (folder / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return write_county(next(path for path in choices if not path.exists()), language)
