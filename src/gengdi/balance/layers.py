"""The account's layers for a GIS: its zones and its sites, per scenario and year."""

import re
from collections.abc import Iterator

import numpy as np

from gengdi.balance.figures import SITES, STATES, zone_states
from gengdi.balance.result import BalanceResult
from gengdi.balance.tables.sheets import column_header
from gengdi.core import Message, Text
from gengdi.report.gis.layers import (
    HECTARES,
    AnyLayer,
    Category,
    Features,
    Field,
    RasterLayer,
    VectorLayer,
    categories_of,
)
from gengdi.report.presentation import graded_key, view_title

NET_SHARE_STEPS = (0, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99, 1)
FALLBACK_COLOUR = "#aa4499"
UNITS: dict[str, Text] = {"ha": HECTARES, "kg": Message("balance.kilograms")}
UNITS |= {"share": "0–1", "chance": "0–1"}
# The longer phrases come first.
ABBREVIATIONS = {
    **{"end_cropland": "end", "lost_to_built": "built", "basic_lost": "b_lost", "paddy": "pd"},
    **{"retention_margin": "ret_mar", "retention": "ret", "capacity": "cp", "cropland": "crop"},
    **{"gained": "gain", "credited": "cred", "reserve": "res", "eligible": "elig"},
    **{"surplus": "sur", "margin": "mar", "exchange": "exch", "lower": "lo", "upper": "hi"},
    **{"graded_share": "gr_sh", "crops_share": "cr_sh", "soil_share": "so_sh", "share": "sh"},
    **{"chance": "ch", "present_use": "use", "degrees": "deg", "for_others": "others"},
    **{"fallback": "fallb", "with_ridges": "gross"},
}
# A sheet's title or its other columns explain these headers, but nothing does in a layer.
FULL_TITLES = (
    *("with_ridges_ha", "retention_margin_ha", "lost_soil", "reserve_soil", "soil"),
    *("present_use_share", "for_others", "fallback"),
)


def _short_name(column: str) -> str:
    """At most 10 letters. The unit goes last, if there is no room for it."""
    if len(column) > 10:
        column = re.sub("|".join(ABBREVIATIONS), lambda found: ABBREVIATIONS[found[0]], column)
    return re.sub("_(ha|kg)$", "", column) if len(column) > 10 else column


def _title(column: str, soil: str) -> Message:
    if bound := re.search("_(lower|upper)", column):
        header = _title(column.replace(bound[0], ""), soil)
        return Message(f"balance.bound_{bound[1]}", header=header)
    if column in FULL_TITLES:
        return Message(f"balance.layer_{column}", soil=soil or column_header("soil"))
    if account := re.match("(paddy|capacity)_(?!ha|kg)", column):
        sheet = Message(f"balance.sheet_{account[1]}")
        return Message("balance.sheet_title", name=sheet, sheet=column_header(column))
    return column_header(column)


def _field(column: str, title: Text) -> Field:
    return Field(column, title, UNITS.get(column.rpartition("_")[2], ""), _short_name(column))


def _states(result: BalanceResult, scenario: str, year: int) -> Iterator[Category]:
    states, zones = zone_states(result, scenario, year), np.array(result.ledger.zones.names, object)
    for state, (key, colour) in enumerate(STATES.items()):
        if state in states:
            yield Category(Message(key), colour, zones[states == state].tolist())


def layers(result: BalanceResult) -> Iterator[AnyLayer]:
    titles = {
        column: _title(column, result.soil_title) for column in [*result.table, *result.sites]
    }
    zone_fields = [_field(column, titles[column]) for column in result.table]
    titles["cropland_ha"] = Message("report.gis.cropland_ha")
    site_fields = [_field(column, titles[column]) for column in result.sites]
    site_fields.append(_field("site", column_header("site")))
    kinds = [(column_header("reserve"), SITES["balance.site"])]
    kinds.append((Message("balance.fallback"), FALLBACK_COLOUR))
    for scenario, maps in result.simulated.items():
        for year in sorted(maps, reverse=True):
            group = view_title(scenario, year)
            where: dict[str, int | str] = {"scenario": scenario, "year": year}
            yield VectorLayer(
                name="zones",
                subject=scenario,
                year=year,
                title=Message("balance.title"),
                group=group,
                source=Features("balance/balance.gpkg", where),
                fields=zone_fields,
                categories=list(_states(result, scenario, year)),
                styled_by="zone",
                is_zones=True,
                is_shown=True,
            )
            yield VectorLayer(
                name="sites",
                subject=scenario,
                year=year,
                title=Message("balance.sheet_sites"),
                group=group,
                source=Features("balance/sites.gpkg", where, numbered_as="site"),
                fields=site_fields,
                categories=categories_of(kinds),
                styled_by="fallback",
                is_shown=True,
            )
    yield RasterLayer(
        file="balance/net_share.tif",
        title=Message("balance.net_share"),
        group=Message("balance.title"),
        categories=categories_of(graded_key(NET_SHARE_STEPS)),
        breaks=NET_SHARE_STEPS[1:-1],
        holds_net_shares=True,
    )
