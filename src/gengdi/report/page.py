"""Filling the page's templates."""

from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from gengdi.balance.result import Account
from gengdi.balance.screen import Screen
from gengdi.change.result import Forecast
from gengdi.crops.census import Census
from gengdi.geo.colours import class_colours
from gengdi.geo.grid import crs_name
from gengdi.geo.land import Land
from gengdi.geo.zones import Zones
from gengdi.notes import Notes
from gengdi.report.account_sheets import AccountSheets
from gengdi.report.balance_figures import BalanceFigures
from gengdi.report.change_figures import ChangeFigures
from gengdi.report.crop_figures import CropFigures
from gengdi.report.land_figures import LandFigures
from gengdi.report.language import PER_HECTARE, decimals_for, load_words, number
from gengdi.report.reserve_figures import ReserveFigures
from gengdi.report.soil_figures import SoilFigures
from gengdi.report.trust import trials
from gengdi.report.verdict import backtest_sentences, verdict
from gengdi.reserve.potential import Potential
from gengdi.soil.survey import Survey


def _digits(value: float) -> str:
    return number(value, decimals_for(value, 3.99, 12))


def _chance(p: float) -> str:
    return "< 0.001" if p < 0.001 else "> 0.1" if p >= 0.1 else f"= {number(p, 3)}"


def _for_land(
    pages: Environment, land: Land, total: float, unit: str, words: dict[str, str]
) -> None:
    sized = land.ground.has_scale
    scale = PER_HECTARE[unit] if sized else 1
    decimals = decimals_for(total * scale, 4.5, 3) * sized
    pages.filters["area"] = lambda ha: number(ha * scale, decimals)
    pages.globals |= {
        "sized": sized,
        "unit": words[unit if sized else "cells"],
        "amount": "area_ha" if sized else "cells",
        "colours": class_colours(land.legend),
    }


def _for_crops(pages: Environment, crops: Census, unit: str, words: dict[str, str]) -> None:
    sized = crops.classes.ground.has_scale
    scale = PER_HECTARE[unit] if sized else 1
    decimals = decimals_for(crops.areas.by_class["area_ha"].sum() * scale, 4.5, 3)
    pages.filters |= {
        "crop_area": lambda ha: number(ha * scale, decimals),
        "percent": lambda share: number(100 * share, 1) + "%" * (share == share),
    }
    pages.globals |= {
        "crop_figures": CropFigures(crops),
        "crop_unit": words[unit if sized else "cells"],
    }


def render(
    *,
    name: str,
    language: str,
    area_unit: str,
    seed: int,
    land: Land | None,
    class_areas: dict[int, NDArray[Any]],
    zones: Zones | None,
    notes: Notes,
    change: Forecast | None,
    reserve: Potential | None,
    balance: Account | None,
    screen: Screen | None,
    min_probability: float,
    soils: list[Survey],
    crops: Census | None,
) -> str:
    words = load_words(language)

    def say(key: str, /, **values: Any) -> str:
        return words[key].format(**values)

    pages = Environment(
        loader=PackageLoader("gengdi.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": number, "area": number}
    pages.globals |= {"say": say, "land": land, "change": change, "crs_name": crs_name}
    views = (
        [(name, year) for name, own in change.simulated.items() for year in own] if change else []
    )
    if land and zones:
        _for_land(pages, land, class_areas[land.years[-1]].sum(), area_unit, words)
        pages.globals["maps"] = maps = LandFigures(land, zones, words, len(views))
    if reserve:
        pages.globals["reserve_figures"] = ReserveFigures(reserve, maps.frame, words)
    if balance:
        sheets = AccountSheets(balance, words, area_unit)
        pages.globals |= {
            "sheets": sheets,
            "verdict": partial(verdict, balance, sheets, words),
            "backtested": words["space"].join(backtest_sentences(balance, sheets, words)),
            "balance_figures": BalanceFigures(balance, maps.frame, maps.fine, words),
        }
    if change:
        pages.globals["change_figures"] = ChangeFigures(change)
    pages.filters |= {"digits": _digits, "chance": _chance}
    soil_sections = [
        (soil, SoilFigures(soil, f"soil-{i + 1}" if i else "soil", area_unit, words))
        for i, soil in enumerate(soils)
    ]
    if crops:
        _for_crops(pages, crops, area_unit, words)
    return pages.get_template("page.html").render(
        name=name,
        language=language,
        seed=seed,
        area_unit=area_unit,
        class_areas=class_areas,
        notes=[getattr(note, language) for note in notes],
        views=views,
        trials=list(trials(change, reserve, crops, *soils)),
        reserve=reserve,
        balance=balance,
        screen=screen,
        min_probability=min_probability,
        soils=soil_sections,
        crops=crops,
    )
