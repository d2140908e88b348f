"""The report of a run: the steps' sections, and what was read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from threading import Lock

from gengdi.core import NONE, Message, Text, listing
from gengdi.geo.grid import crs_name
from gengdi.land.exchange import Forecast
from gengdi.land.maps import Land
from gengdi.report.document import Document, compose
from gengdi.report.page import render
from gengdi.report.presentation import LandMaps, Presentation
from gengdi.report.stored import write_document
from gengdi.workflow.layers import layers_of
from gengdi.workflow.results import Results


def _land_inputs(land: Land) -> Iterator[Text]:
    yield Message("workflow.grid", rows=land.shape[0], columns=land.shape[1])
    if land.metrics.has_scale:
        width, height = (f"{side:,.1f}" for side in land.metrics.cell_size_m)
        yield Message("workflow.cell_size", width=width, height=height)
    yield Message("workflow.crs", crs=crs_name(land.grid) or NONE)
    yield Message("workflow.drivers", names=listing((d.name for d in land.drivers), None) or NONE)


def document_of(results: Results) -> Document:
    inputs, project = results.inputs, results.inputs.project
    land, land_maps = inputs.land, None
    if land and inputs.zones:
        forecast = inputs.exchange.get(Forecast)
        views = sum(map(len, forecast.simulated.values())) if forecast else 0
        land_maps = LandMaps(land, inputs.zones, project.area_unit, views)
    presentation = Presentation(project.area_unit, land_maps)
    steps = [(result.sections(presentation), result) for result in results.steps.values()]
    sections = [section for parts, _ in steps for section in parts]
    # The scores are listed in the order of the chapters.
    steps.sort(key=lambda step: -max((section.rank for section in step[0]), default=0))
    scores = [score for _, result in steps for score in result.held_out_scores()]
    read = [
        *(_land_inputs(land) if land else ()),
        *(text for section in sections for text in section.inputs),
        *inputs.notes,
        Message("workflow.seed", seed=project.seed),
    ]
    years = land.years if land and any(step.needs_land for step, _ in inputs.steps) else ()
    subtitle = Message("report.subtitle", years=listing(years, None)) if years else ""
    chapters = list(compose(sections, scores, read))
    appendix = [block for section in sections for block in section.appendix]
    return Document(project.title, subtitle, chapters, appendix, results.scores, project.language)


class ReportWriter:
    """Writes one run's report in both forms, which may be asked for on two threads at once."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._document: Document | None = None

    def _document_of(self, results: Results) -> Document:
        with self._lock:
            self._document = self._document or document_of(results)
        return self._document

    def page(self, path: Path, results: Results) -> None:
        document = self._document_of(results)
        path.write_text(render(document, document.language), "utf-8")

    def data(self, path: Path, results: Results) -> None:
        write_document(path, replace(self._document_of(results), layers=layers_of(results)))
