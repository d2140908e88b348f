"""A document as one HTML page that opens offline."""

from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined

from gengdi.core import Message, translate
from gengdi.report.blocks import Map, View, cells_of, walk
from gengdi.report.document import Document
from gengdi.report.presentation import scenario_name


def render(document: Document, language: str) -> str:
    blocks = list(walk(block for chapter in document.chapters for block in chapter.blocks))
    pictures = (block.picture for block in blocks if isinstance(block, Map))
    frames = {picture.frame.name: picture.frame for picture in pictures}
    years: dict[str, set[int]] = {}
    for view in blocks:
        if isinstance(view, View) and view.year:
            years.setdefault(view.scenario, set()).add(view.year)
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
        "scenario_name": scenario_name,
        "first_scenario": next(iter(years), None),
        "first_year": max(next(iter(years.values()), {0})),
    }
    return environment.get_template("page.html").render(
        document=document, language=language, frames=frames.values(), years=years
    )
