"""A document as one HTML page that opens offline."""

from functools import partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from gengdi.core import Message, translate
from gengdi.report.blocks import Map, cells_of, walk
from gengdi.report.charts import LINE_COLOURS, Chart, Points, tick_label
from gengdi.report.document import Document
from gengdi.report.presentation import scenario_name

CHART_BOX = 58, 345, 10, 250  # The left, right, top and bottom of the axes, in the SVG's units.


def _chart_on_page(chart: Chart) -> dict[str, Any]:
    left, right, top, bottom = CHART_BOX

    def across(x: Any) -> list[float]:
        return np.interp(x, [chart.x_ticks[0], chart.x_ticks[-1]], [left, right]).round(1).tolist()

    def down(y: Any) -> list[float]:
        return np.interp(y, [chart.y_ticks[0], chart.y_ticks[-1]], [bottom, top]).round(1).tolist()

    def placed(points: Points) -> list[tuple[float, float]]:
        x, y = np.reshape(points, (-1, 2)).T
        return list(zip(across(x), down(y), strict=True))

    return {
        "box": CHART_BOX,
        "x_ticks": zip(across(chart.x_ticks), map(tick_label, chart.x_ticks), strict=True),
        "y_ticks": zip(down(chart.y_ticks), map(tick_label, chart.y_ticks), strict=True),
        "dots": placed(chart.dots),
        "lines": [" ".join(f"{x},{y}" for x, y in placed(line)) for line in chart.lines],
    }


def render(document: Document, language: str) -> str:
    blocks = list(walk(block for chapter in document.chapters for block in chapter.blocks))
    pictures = (block.picture for block in blocks if isinstance(block, Map))
    frames = {picture.base.name: picture.base for picture in pictures}
    years: dict[str, set[int]] = {}
    for scenario, year in document.views:
        years.setdefault(scenario, set()).add(year)
    environment = Environment(
        loader=PackageLoader("gengdi.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=partial(translate, language=language),
    )
    environment.globals |= {
        "Message": Message,
        "cells_of": cells_of,
        "chart_on_page": _chart_on_page,
        "line_colours": LINE_COLOURS,
        "scenario_name": scenario_name,
        "first_scenario": next(iter(years), None),
        "first_year": max(next(iter(years.values()), {0})),
    }
    return environment.get_template("page.html").render(
        document=document, language=language, frames=frames.values(), years=years
    )
