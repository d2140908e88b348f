"""`gengdi compare`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from gengdi.core import Notes
from gengdi.core.commands import parse_value
from gengdi.report.blocks import Block, Paragraph
from gengdi.report.terminal import note_blocks


def compare(
    start: str,
    observed: str,
    simulated: str,
    *,
    crs: str | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
) -> list[Block]:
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
    from gengdi.change.compare import compare
    from gengdi.change.report import agreement_table
    from gengdi.core.text import to_json

    notes = Notes()
    scores = compare(parse_value(start), parse_value(observed), parse_value(simulated), crs, notes)
    if json:
        return [Paragraph(to_json(asdict(scores) | {"notes": [note.en for note in notes]}))]
    return [*note_blocks(notes), agreement_table(scores, decimals=4)]
