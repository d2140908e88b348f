"""The tables that a land bureau hands on: the scenarios side by side, and the flow tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from gengdi.balance.flow_table import FIXED_COLUMNS, TOTAL, FlowTable
from gengdi.balance.result import BalanceResult
from gengdi.balance.tables.sheets import Column
from gengdi.core import Message, Text, sentences
from gengdi.core.arrays import Floats, ratio
from gengdi.report.blocks import Block, Cell, Heading, Paragraph, Row, Table
from gengdi.report.numbers import PER_HECTARE, area_decimals, number
from gengdi.report.presentation import scenario_name

MAX_MU = 1_000_000  # A region with more cropland than this is reported in 万亩.
MAX_FLOW_ROWS = 3000  # These fill about a hundred pages.


class ComparedColumn(NamedTuple):
    group: Text
    column: Column
    values: Floats
    """In hectares or as a share: each zone's, and last the region's."""


class ScenarioComparison:
    """Zones down, and scenario and year across. It is in 亩 or 万亩, as bureaus report."""

    title = Message("balance.sheet_comparison")
    explanation = Message("balance.sheet_comparison_how")

    def __init__(self, result: BalanceResult, area_unit: str) -> None:
        self._result, self.zones = result, result.ledger.zones.names
        largest = result.totals[["cropland_ha", "lost_ha"]].max()
        if area_unit not in ("mu", "wan_mu"):
            area_unit = "wan_mu" if largest["cropland_ha"] * PER_HECTARE["mu"] > MAX_MU else "mu"
        self._unit, self._scale = Message(f"report.{area_unit}"), PER_HECTARE[area_unit]
        self._decimals = area_decimals(largest["lost_ha"], area_unit, 2)

    def _values(self, scenario: str, year: int, key: str) -> Floats:
        table, total = self._result.table, self._result.totals.loc[(scenario, year), key]
        rows = table[(table["scenario"] == scenario) & (table["year"] == year)]
        return np.append(rows[key].to_numpy(float), total)

    def _area(self, key: str, header: Text) -> Column:
        return Column(key, header, self._unit, self._scale, self._decimals)

    def columns(self) -> Iterator[ComparedColumn]:
        views = list(self._result.totals.index)
        first, first_year = views[0]
        cropland = self._values(first, first_year, "cropland_ha")
        start = Message("balance.in_year", year=self._result.ledger.land.years[-1])
        yield ComparedColumn(
            start, self._area("cropland_ha", Message("balance.column_cropland_ha")), cropland
        )
        for scenario, year in views:
            group = Message("report.view", scenario=scenario_name(scenario), year=year)
            lost = self._values(scenario, year, "lost_ha")
            yield ComparedColumn(group, self._area("lost_ha", Message("balance.column_lost")), lost)
            rate = Column("loss_rate", Message("balance.loss_rate"), "%", 100, 2)
            yield ComparedColumn(group, rate, ratio(lost, cropland))
            if scenario != first and (first, year) in views:
                header = Message("balance.difference_from", scenario=scenario_name(first))
                difference = lost - self._values(first, year, "lost_ha")
                yield ComparedColumn(group, self._area("difference_ha", header), difference)

    def table(self) -> Table:
        columns = list(self.columns())
        groups = [Cell()]
        for group, spanned in groupby(column.group for column in columns):
            groups.append(Cell(group, style="over", span=len(list(spanned))))
        header = [Cell(Message("report.zone")), *(Cell(c.header, c.unit) for _, c, _ in columns)]
        zones: list[Text] = [*self.zones, TOTAL]
        lines: list[list[Text]] = [
            [zone, *(column.figure(values[position]) for _, column, values in columns)]
            for position, zone in enumerate(zones)
        ]
        rows, shown_total = lines[:-1], lines[-1] if len(self.zones) > 1 else ()
        return Table(
            header, rows, self.explanation, groups, shown_total, sortable=True, title=self.title
        )


def flow_period(table: FlowTable) -> Message:
    if not table.scenario:
        return Message("report.past", start=table.start, end=table.end)
    name = scenario_name(table.scenario)
    return Message("balance.simulated_period", scenario=name, start=table.start, end=table.end)


def flow_header() -> list[Text]:
    fixed = (Message(f"balance.flow_{name}") for name in FIXED_COLUMNS)
    return [Message("report.zone"), Message("report.class"), *fixed]


def flow_explanation(result: BalanceResult) -> Message:
    ridges = Message("balance.flow_ridges") if result.ledger.parameters.net_shares else None
    return sentences(Message("balance.sheet_flows_how"), ridges)


def _flow_table(table: FlowTable, by_zone: bool, note: Text) -> Table:
    rows, previous = [], None
    for zone, land_class, hectares in table.rows(by_zone):
        figures = (number(value, 2) if value else "" for value in hectares)
        cells: list[Cell | Text] = [
            zone if zone is not previous else "",
            Cell(land_class, style="text"),
            *figures,
        ]
        rows.append(Row(cells, "subtotal" if land_class is TOTAL else ""))
        previous = zone
    fixed, targets = flow_header(), [table.classes[k] for k in table.targets]
    groups = [Cell(span=len(fixed))]
    if targets:
        groups.append(Cell(Message("balance.flow_decrease_to"), style="over", span=len(targets)))
    header = [fixed[0], Cell(fixed[1], style="text"), *fixed[2:], *targets]
    title = Message("balance.flow_title", period=flow_period(table))
    return Table(header, rows, note, groups, title=title, key_columns=2)


def flow_appendix(result: BalanceResult) -> Iterator[Block]:
    """Each scenario's last year comes first, and is the last to lose its zones for lack of room."""
    last_years = {table.scenario: table.end for table in result.flow_tables}
    tables: Sequence[FlowTable] = sorted(
        result.flow_tables, key=lambda table: table.end < last_years[table.scenario]
    )
    yield Heading(Message("balance.sheet_flows"), 2)
    yield Paragraph(flow_explanation(result))
    room = MAX_FLOW_ROWS
    for table in tables:
        present = table.flows.sum(axis=1) + table.flows.sum(axis=2)
        needed = int(np.count_nonzero(present)) + len(table.zones)
        if by_zone := needed <= room:
            room -= needed
        yield _flow_table(
            table, by_zone, "" if by_zone else Message("balance.flow_zones_in_workbook")
        )
