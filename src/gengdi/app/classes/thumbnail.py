"""A land map in the classes' colours, by which the user can tell what a code is."""

from collections.abc import Callable

from nicegui import ui
from nicegui.events import MouseEventArguments
from PIL import Image

from gengdi.app import widgets
from gengdi.app.workbench import Workbench
from gengdi.core import Message
from gengdi.geo.legend import NO_CLASS
from gengdi.land.maps import ClassMap
from gengdi.report.maps import data_uri
from gengdi.report.numbers import percent
from gengdi.workflow.classes.table import ClassTable

FADED_ALPHA = 30


def picture(classes: ClassMap, colours: list[str], chosen: int | None) -> str:
    """All classes but the `chosen` one fade, on a dark ground that shows pale colours too."""
    palette = bytearray(4 * (NO_CLASS + 1))
    for k, colour in enumerate(colours):
        alpha = 255 if chosen in (None, k) else FADED_ALPHA
        palette[4 * k : 4 * k + 4] = *bytes.fromhex(colour[1:]), alpha
    image = Image.fromarray(classes)
    image.putpalette(palette, "RGBA")
    return data_uri(image, "png", compress_level=1)


class Thumbnail:
    def __init__(
        self,
        bench: Workbench,
        table: ClassTable,
        year: int,
        on_year: Callable[[int], None],
        on_class: Callable[[int | None], None],
    ) -> None:
        self._bench, self._on_class, years = bench, on_class, list(table.inventory.areas)
        self._classes = table.inventory.thumbnails[year]
        title = bench.say(Message("app.classes.date"))
        if len(years) <= 5:
            switch = ui.toggle(years, value=year, on_change=lambda event: on_year(event.value))
            switch.props("unelevated dense spread").props["aria-label"] = title
        else:
            widgets.select(bench, title, years, year, on_change=lambda event: on_year(event.value))
        height, width = self._classes.shape
        with ui.element("div").classes("ground") as self._ground:
            self._image = ui.interactive_image(on_mouse=self._click, sanitize=False)
            self._image.style(f"--ratio: {width / height:.4f}")
        with ui.element("div").classes("map-caption"):
            self._caption = ui.label().props("role=status")
            self._all = ui.button(bench.say(Message("app.classes.show_all")))
            self._all.props("flat dense no-caps").on_click(lambda: on_class(None))

    def _click(self, event: MouseEventArguments) -> None:
        (height, width), classes = self._classes.shape, self._classes
        position = classes[min(int(event.image_y), height - 1), min(int(event.image_x), width - 1)]
        self._on_class(None if position == NO_CLASS else int(position))

    def show(self, table: ClassTable, year: int, chosen: int | None) -> None:
        self._classes, say = table.inventory.thumbnails[year], self._bench.say
        self._image.source = picture(self._classes, table.colours, chosen)
        self._image.props["alt"] = say(Message("app.classes.map", year=year))
        self._ground.classes(replace="ground" if chosen is None else "ground dark")
        self._all.visible = chosen is not None
        if chosen is None:
            self._caption.text = say(Message("app.classes.map_hint"))
        else:
            areas = table.inventory.areas[year]
            share = percent(areas[chosen] / (areas.sum() or 1))
            self._caption.text = f"{table.legend.title(chosen)} · {share}"
