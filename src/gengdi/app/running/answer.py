"""The answer of the results on disk, in the report's own words, whoever ran them."""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gengdi.core import InputError, Message, Text
from gengdi.report.blocks import Block, Bullets, Paragraph, Table, View, walk
from gengdi.report.scores import score_table
from gengdi.runtime.files import SUMMARY_FILE

MAX_ROWS = 12  # A longer table is for Explore and the report.


class Answer(NamedTuple):
    blocks: list[Block]
    scores: list[Block]
    notes: list[Text]


def written_at(results: Path) -> float | None:
    """None if there are no results."""
    try:
        return (results / SUMMARY_FILE).stat().st_mtime
    except OSError:
        return None


@lru_cache(1)
def read_answer(results: Path, written: float) -> Answer:
    """For the first scenario's last year. `written` tells one run's results from another's."""
    from gengdi.report.stored import DOCUMENT_FILE, read_document

    if not (results / DOCUMENT_FILE).exists():
        return Answer([Paragraph(Message("app.running.older"))], [], [])
    document = read_document(results)
    try:
        noted = set(json.loads((results / SUMMARY_FILE).read_bytes())["notes"])
    except (OSError, ValueError, TypeError, LookupError):
        raise InputError("workflow.summary_unreadable", path=results / SUMMARY_FILE) from None
    scenario, year = next(iter(document.views), (None, None))
    shown = (
        block
        for block in document.chapters[0].blocks
        if not isinstance(block, View)
        or (block.scenario == scenario and block.year in (year, None))
    )
    blocks: list[Block] = [
        block
        for block in walk(shown)
        if isinstance(block, Paragraph | Bullets)
        or (isinstance(block, Table) and len(block.rows) <= MAX_ROWS)
    ]
    # The summary has the notes in English alone, and the report lists them among its inputs.
    lists = (block.items for block in document.chapters[-1].blocks if isinstance(block, Bullets))
    texts = (text for items in lists for text in items)
    notes: list[Text] = [text for text in texts if isinstance(text, Message) and text.en in noted]
    return Answer(blocks, [score_table(document.scores)] if document.scores else [], notes)
