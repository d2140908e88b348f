"""The region's figures, the map and the tables, and the links between them."""

from collections.abc import Callable
from typing import Any

import shapely
from nicegui import run, ui
from nicegui.events import GenericEventArguments

from gengdi.app import widgets
from gengdi.app.explore.atlas import Atlas, full_title
from gengdi.app.explore.cell import coordinates, facts
from gengdi.app.explore.map_panel import MapPanel, choice
from gengdi.app.explore.position import Position
from gengdi.app.explore.stored import Stored
from gengdi.app.explore.tables import Listing, Tables
from gengdi.app.workbench import Workbench
from gengdi.core import InputError, Message, Text
from gengdi.geo.webmap.polygons import Polygons
from gengdi.report.names import scenario_name
from gengdi.report.numbers import number


class Table(ui.element, component="table.js"):
    def __init__(self, on_choice: Callable[[Any], None], none: str = "") -> None:
        super().__init__()
        self.props["none"] = none
        self.fill(Listing([], []))
        self.on("choose", lambda event: on_choice(event.args))

    def fill(self, listing: Listing) -> None:
        # NiceGUI sends plain tuples as they are, and would watch every list for changes.
        self.props.update(
            header=tuple(map(tuple, listing.header)),
            rows=tuple((key, zone, tuple(map(tuple, cells))) for key, zone, cells in listing.rows),
            note=listing.note,
        )

    def choose(self, key: Any, zone: str | None = None) -> None:
        """Marks a row. With a zone, it shows only that zone's rows."""
        self.run_method("choose", key, zone)


class Explorer:
    def __init__(
        self,
        bench: Workbench,
        stored: Stored,
        atlas: Atlas | None,
        tables: Tables,
        position: Position,
    ) -> None:
        self._bench, self._stored, self._atlas = bench, stored, atlas
        self._tables, self._position = tables, position
        self._sites = Listing([], [])
        self._site_shapes: Polygons | None = None
        self._clicks = 0
        if position.outlook not in stored.outlooks:
            position.outlook = next(iter(stored.outlooks), None)
        if position.zone_table >= len(tables.zone_titles):
            position.zone_table = 0
        if not atlas or position.zone not in atlas.zones:
            position.zone = None
        with ui.element("div").classes("headline"):
            self._outlook_choice()
            self._region = ui.element("div").classes("region").props("role=status")
        self._map: MapPanel | None = None
        with ui.element("div").classes("linked"):
            with ui.element("div").classes("map-panel"):
                if atlas:
                    self._map = MapPanel(bench, atlas, position)
                    self._map.view.on("map-click", self._click, ["latlng"])
                else:
                    with widgets.empty_state(bench, "map", Message("app.explore.no_maps")):
                        pass
            has_tables = tables.zone_titles or tables.has_sites
            with ui.element("section").classes("panel side" if has_tables else "panel side slim"):
                self._side()

    def _outlook_choice(self) -> None:
        bench, outlooks, position = self._bench, self._stored.outlooks, self._position
        if not position.outlook:
            return
        names = {name: bench.say(scenario_name(name)) for name, _ in outlooks}
        scenario = choice(bench, Message("report.scenario"), names, position.outlook[0])
        year = choice(bench, Message("report.year"), {}).classes("year")

        def offer_years(wanted: int) -> None:
            years = sorted(year for name, year in outlooks if name == scenario.value)
            year.set_options(years, value=wanted if wanted in years else years[-1])

        async def turn() -> None:
            offer_years(year.value)
            if position.outlook != (scenario.value, year.value):
                before, position.outlook = position.outlook, (scenario.value, year.value)
                if self._map and before:
                    self._map.turn_right_side(before)
                await self.draw()

        offer_years(position.outlook[1])
        scenario.on_value_change(turn)
        year.on_value_change(turn)

    def _side(self) -> None:
        bench, position, titles = self._bench, self._position, self._tables.zone_titles
        has_answer = bool(self._stored.answer(position.outlook))
        present = {"zones": bool(titles), "sites": self._tables.has_sites, "answer": has_answer}
        if not present.get(position.tab):
            position.tab = next((name for name in present if present[name]), "")
        with ui.tabs().props("dense no-caps") as self._tabs:
            tabs = {
                "zones": ui.tab("zones", bench.say(Message("app.explore.tab_zones"))),
                "sites": ui.tab("sites", ""),
                "answer": ui.tab("answer", bench.say(Message("app.explore.tab_answer"))),
            }
        self._tabs.value = position.tab
        self._tabs.bind_value_to(position, "tab")
        self._sites_tab, panes = tabs["sites"], {}
        for name, tab in tabs.items():
            tab.set_visibility(present[name])
            panes[name] = ui.element("div").classes(f"pane {name}")
            panes[name].bind_visibility_from(self._tabs, "value", value=name)
        self._answer = panes["answer"]
        with panes["zones"]:
            if titles:
                names = dict(enumerate(map(bench.say, titles)))
                table = choice(bench, Message("app.explore.table"), names, position.zone_table)
                table.bind_value_to(position, "zone_table").on_value_change(self._fill_zones)
                table.set_visibility(len(titles) > 1 or not self._stored.balance)
            self._zone_table = Table(self._choose_zone)
        with panes["sites"]:
            with ui.element("div").classes("filter") as self._filter:
                self._filter_name = ui.label()
                everything = Message("app.explore.all_zones")
                widgets.button(bench, everything, lambda: self._choose_zone(None)).props("dense")
            self._site_table = Table(self._choose_site, bench.say(Message("app.explore.no_sites")))

    async def _fill_zones(self) -> None:
        position = self._position
        if self._tables.zone_titles:
            asked = position.zone_table, position.outlook
            try:
                listing = await run.io_bound(self._tables.zones, *asked)
            except InputError as error:
                listing = Listing([], [], self._bench.say(error.messages[0]))
            if listing and asked == (position.zone_table, position.outlook):
                self._zone_table.fill(listing)

    async def draw(self) -> None:
        """Fills all that follows the scenario and the year, unless those change meanwhile."""
        position, outlook, say = self._position, self._position.outlook, self._bench.say
        if outlook and self._tables.has_sites:
            sites = await run.io_bound(self._tables.sites, outlook)
            if not sites or outlook != position.outlook:
                return
            self._sites, self._site_shapes = sites
            self._site_table.fill(self._sites)
        await self._fill_zones()
        if outlook != position.outlook:
            return
        with self._region.clear():
            for header, figure in self._tables.region(outlook):
                with ui.element("div").classes(f"figure {figure.style}"):
                    name = Message("balance.with_unit", header=header.text, unit=header.small)
                    ui.label(say(name) if header.small else header.text).classes("quiet")
                    ui.label(figure.text).classes("value")
                    ui.label(figure.small).classes("limits")
        with self._answer.clear():
            for paragraph in self._stored.answer(outlook):
                ui.label(say(paragraph))
        if self._map:
            self._map.draw()
            self._map.hide_cell()
        self._select(position.zone, None)

    def _select(self, zone: str | None, site: int | None, zooms: str = "") -> None:
        """`site` is a position among the sites. `zooms` names what the map is to close in on."""
        self._position.zone, rows = zone, self._sites.rows
        self._zone_table.choose(zone)
        self._site_table.choose(None if site is None else rows[site][0], zone)
        count = number(sum(zone in (None, row[1]) for row in rows))
        self._sites_tab.set_label(self._bench.say(Message("app.explore.tab_sites", count=count)))
        name = full_title(Message("report.zone"), zone or "")
        self._filter_name.text = self._bench.say(name)
        self._filter.set_visibility(zone is not None)
        if self._map and self._atlas:
            shape = (
                self._site_shapes.shapes[site] if self._site_shapes and site is not None else None
            )
            self._map.view.highlight("zone", self._atlas.zones.get(zone or ""), zooms == "zone")
            self._map.view.highlight("site", shape, zooms == "site")

    def _choose_zone(self, zone: str | None) -> None:
        self._select(zone, None, "zone")
        if self._map:
            self._map.hide_cell()
            if zone is None:
                self._map.view.call("showWhole")

    def _choose_site(self, key: int) -> None:
        site = next((at for at, row in enumerate(self._sites.rows) if row[0] == key), None)
        self._select(self._position.zone, site, "site")
        if self._map:
            self._map.hide_cell()

    async def _click(self, event: GenericEventArguments) -> None:
        atlas, panel = self._atlas, self._map
        assert atlas and panel
        u, v = event.args["latlng"]["lng"], event.args["latlng"]["lat"]
        zone = atlas.zone_at(u, v)
        site = self._site_shapes.at(u, v) if self._site_shapes else None
        if site is not None:  # A site's cells may pass the line of its zone's border.
            zone, self._tabs.value = self._sites.rows[site][1], "sites"
        self._select(zone, site)
        panel.view.highlight("place", shapely.Point(u, v))
        place: list[tuple[Text, Text]] = [(Message("report.zone"), zone)] if zone else []
        if site is not None:
            name = Message("app.explore.site", number=self._sites.rows[site][0])
            place.append((Message("balance.sheet_sites"), name))
        self._clicks = click = self._clicks + 1
        found = await run.io_bound(facts, atlas, self._position.outlook, u, v)
        if found is not None and click == self._clicks:
            panel.show_cell([*place, *coordinates(atlas.plane, u, v)], found, [v, u])
