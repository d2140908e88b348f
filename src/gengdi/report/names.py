"""A scenario's name for the reader."""

from gengdi.core import Message, Text
from gengdi.land.settings import BASELINE


def scenario_name(name: str) -> Text:
    return Message("report.baseline") if name == BASELINE else name
