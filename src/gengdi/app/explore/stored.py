"""What the page takes from a results folder: the layers, and the report's answer and caveats."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gengdi.core import InputError, Message, Notes, Text, listing
from gengdi.geo.colours import BLUES
from gengdi.geo.io.results import read_grid, read_sample
from gengdi.report.blocks import Block, Paragraph, View
from gengdi.report.gis.features import FeatureReader
from gengdi.report.gis.layers import (
    ZONE,
    ZONES_FILE,
    AnyLayer,
    Features,
    RasterLayer,
    VectorLayer,
    categories_of,
)
from gengdi.report.presentation import class_breaks, class_legend
from gengdi.report.stored import read_document
from gengdi.workflow.load import load

Outlook = tuple[str, int]
"""A scenario and a year."""
CAVEATS = "tested", "warning"


def _paragraphs(blocks: Iterable[Block]) -> list[Paragraph]:
    return [block for block in blocks if isinstance(block, Paragraph)]


def _is_readable(path: Path) -> bool:
    try:
        return path.is_file() and (path.suffix != ".tif" or read_grid(path) is not None)
    except InputError:
        return False


def _bare_layers(folder: Path) -> Iterator[AnyLayer]:
    """For a run that stored no layers. Each raster goes by its file's name."""
    for path in sorted(folder.glob("[!.]*/**/*.tif")):
        file = path.relative_to(folder).as_posix()
        try:
            values, legend = read_sample(path)
        except InputError:
            continue
        if legend:
            categories = categories_of(class_legend(legend), legend.codes)
            yield RasterLayer(file=file, title=file, categories=categories)
        elif np.isfinite(values).any():
            breaks, key = class_breaks(values, BLUES)
            yield RasterLayer(
                file=file, title=file, categories=categories_of(key), breaks=[*breaks]
            )
    for file in (ZONES_FILE, "balance/balance.gpkg"):
        yield VectorLayer(name=file, title="", source=Features(file), fields=[ZONE], is_zones=True)


class Stored:
    """Of the report, this keeps only some paragraphs: its pictures and tables are large."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.results = folder, load(folder)
        self.balance: Any = self.results.steps.get("balance")
        try:
            document = read_document(folder)
        except InputError:
            document = None
        layers = list(document.layers if document else ())
        self.is_older = not document or not (layers or "soil" in self.results.steps)
        layers = layers or list(_bare_layers(folder))
        self.reader = FeatureReader(folder, layers, Notes())
        files = dict.fromkeys(file for layer in layers for file in self.reader.files(layer))
        lost = [file for file in files if not _is_readable(folder / file)]
        self.layers = [layer for layer in layers if set(lost).isdisjoint(self.reader.files(layer))]
        chapters = {c.anchor: c.blocks for c in document.chapters} if document else {}
        answer = chapters.get("answer", ())
        self._general = [p.text for p in _paragraphs(answer) if p.style not in (*CAVEATS, "quiet")]
        self._by_view = [
            (block.scenario, block.year, paragraph.text)
            for block in answer
            if isinstance(block, View)
            for paragraph in _paragraphs(block.blocks)
        ]
        self.caveats = [p for p in _paragraphs(answer) if p.style in CAVEATS]
        if not self.balance:  # The balance's test is its backtest, which is part of its answer.
            self.caveats += _paragraphs(chapters.get("trust", ()))
        if self.is_older:
            self.caveats.append(Paragraph(Message("app.explore.older"), "warning"))
        elif lost:
            text = Message("app.explore.lost_files", files=listing(lost, 3))
            self.caveats.append(Paragraph(text, "warning"))

    @cached_property
    def outlooks(self) -> list[Outlook]:
        """In the scenarios' order, and the latest year first."""
        vectors = (layer for layer in self.layers if isinstance(layer, VectorLayer))
        found = [(layer.subject, layer.year) for layer in vectors if layer.year]
        if self.balance:
            found += [(name, int(year)) for name, year in self.balance.totals.index]
        scenarios = list(dict.fromkeys(scenario for scenario, _ in found))
        return sorted(set(found), key=lambda view: (scenarios.index(view[0]), -view[1]))

    def answer(self, outlook: Outlook | None) -> list[Text]:
        return self._general + [
            text
            for scenario, year, text in self._by_view
            if outlook and scenario == outlook[0] and year in (None, outlook[1])
        ]
