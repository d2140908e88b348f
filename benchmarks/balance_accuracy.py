"""Hectares per zone on a date that the run has not seen, beside a spreadsheet's rule.

The observed figures and the rule are worked out here from the files, apart from gengdi's code.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rioxarray
from cases import LAND, land, map_path, read

import gengdi


class Case(NamedTuple):
    data: str
    years: tuple[int, ...]
    test: int
    cropland: int
    side: int

    @property
    def title(self) -> str:
        years = ", ".join(map(str, self.years))
        if len(self.years) > 4:
            years = f"each of {self.years[0]}-{self.years[-1]}"
        return f"`{self.data}` {years} to {self.test}"


CASES = (
    Case("wuhan_plus", (2003, 2005), 2010, 3, 300),
    Case("wuhan_plus", (2003, 2005, 2010), 2013, 3, 300),
    Case("wuhan_yearly", (2000, 2005, 2010), 2015, 0, 100),
    Case("wuhan_yearly", (2005, 2010, 2015), 2020, 0, 100),
    Case("wuhan_yearly", (2000, 2010), 2020, 0, 100),
    Case("wuhan_yearly", tuple(range(2005, 2016)), 2020, 0, 100),
    Case("plum_island", (1985, 1991), 1999, 1, 60),
    Case("cedar_creek_nlcd", (2006, 2011, 2016), 2021, 82, 200),
)
# The forecast's constants were chosen on cases like these, so they are no test.
DEVELOPMENT = (
    Case("wuhan_plus", (2003, 2005), 2013, 3, 500),
    Case("wuhan_plus", (2003, 2005, 2010), 2013, 6, 150),
    Case("wuhan_yearly", (2001, 2006, 2011), 2017, 0, 60),
    Case("wuhan_yearly", (2000, 2004, 2008), 2014, 0, 200),
    Case("wuhan_yearly", (2003, 2008), 2014, 125, 100),
    Case("wuhan_yearly", tuple(range(2002, 2013)), 2018, 0, 100),
    Case("plum_island", (1985, 1991), 1999, 3, 60),
    Case("cedar_creek_nlcd", (2006, 2011), 2016, 82, 120),
)


def squares(case: Case) -> tuple[np.ndarray, Any]:
    """Each cell's zone, with -1 where a date is not mapped, and the same as a layer."""
    maps = [read(map_path(case.data, year)) for year in (*case.years, case.test)]
    frame = map_path(case.data, case.years[-1])
    if case.data == "wuhan_yearly":
        maps.append(read(frame := LAND / case.data / "Wuhan.tif"))
    mapped = ~np.any([np.ma.getmaskarray(classes) for classes in maps], axis=0)
    rows, columns = np.indices(mapped.shape) // case.side
    zones = np.where(mapped, 1000 + rows * (columns.max() + 1) + columns, -1).astype(np.int32)
    layer = rioxarray.open_rasterio(frame).squeeze(drop=True).copy(data=zones)
    layer.attrs = {}
    return zones, layer.rio.write_nodata(-1)


def counted(case: Case, zones: np.ndarray, start: int, end: int) -> pd.DataFrame:
    """Cells per zone."""
    inside = zones >= 0
    was, now = (read(map_path(case.data, y)).data[inside] == case.cropland for y in (start, end))
    cells = pd.DataFrame({"stock": was, "lost": was & ~now, "gained": now & ~was})
    return cells.groupby(zones[inside]).sum()


def interval_score(lower: pd.Series, upper: pd.Series, observed: pd.Series) -> float:
    """The score of a 90% prediction interval (Gneiting and Raftery, 2007); lower is better."""
    missed = (lower - observed).clip(lower=0) + (observed - upper).clip(lower=0)
    return float((upper - lower + 20 * missed).sum())


def score(case: Case, seed: int) -> dict[str, float]:
    zones, layer = squares(case)
    section = land(case.data, case.years) | {"cropland": case.cropland}
    section["boundary"] = {"path": layer, "value": np.unique(zones[zones >= 0]).tolist()}
    project = {"seed": seed, "zones": layer, "land": section, "change": {"years": case.test}}
    # The reserve has no part in these figures, so its quickest model will do.
    results = gengdi.compute(project | {"reserve": {"model": "logistic"}})
    account = results.balance.table.astype({"zone": int}).set_index("zone")

    cell_ha = (
        account["cropland_ha"].sum() / counted(case, zones, *[case.years[-1]] * 2)["stock"].sum()
    )
    observed = counted(case, zones, case.years[-1], case.test) * cell_ha
    before = counted(case, zones, *case.years[-2:]) * cell_ha
    periods = (case.test - case.years[-1]) / (case.years[-1] - case.years[-2])
    rate = (before["lost"] / before["stock"]).fillna(0)
    rule = {"lost": observed["stock"] * (1 - (1 - rate) ** periods)}
    rule["net"] = before["gained"] * periods - rule["lost"]
    observed["net"] = observed["gained"] - observed["lost"]

    scores = {"zones": len(account)}
    for part in ("lost", "gained"):
        scores[f"region_{part}"] = account[f"{part}_ha"].sum() / observed[part].sum() - 1
    for part in ("lost", "net"):
        true, lower, upper = (
            observed[part],
            account[f"{part}_lower_ha"],
            account[f"{part}_upper_ha"],
        )
        scores[part] = abs(account[f"{part}_ha"] - true).sum() / abs(true).sum()
        scores[f"rule_{part}"] = abs(rule[part] - true).sum() / abs(true).sum()
        slack = 0.01 * cell_ha  # The zones' cells differ a little in area.
        scores[f"covered_{part}"] = true.between(lower - slack, upper + slack).sum()
    interval = account["lost_lower_ha"], account["lost_upper_ha"], observed["lost"]
    band = rule["lost"] / 3, rule["lost"] * 3, observed["lost"]
    return scores | {"interval": interval_score(*interval) / interval_score(*band)}


def rows(seeds: Sequence[int], cases: Sequence[Case] = CASES) -> Iterator[list[str]]:
    yield [
        *("case", "class, side", "region's loss", "region's gain"),
        *("loss error", "zone rule", "ratio", "net error", "zone rule", "ratio"),
        *("limits hold: loss", "net", "interval score / band's"),
    ]
    scores = []
    for case in cases:
        mean = pd.DataFrame([score(case, seed) for seed in seeds]).mean()
        scores.append(mean)
        errors = [
            value
            for part in ("lost", "net")
            for value in (mean[part], mean[f"rule_{part}"], mean[part] / mean[f"rule_{part}"])
        ]
        yield [
            case.title,
            f"{case.cropland}, {case.side}",
            *(f"{mean[f'region_{part}']:+.0%}" for part in ("lost", "gained")),
            *(f"{value:.2f}" for value in errors),
            *(f"{mean[f'covered_{part}'] / mean['zones']:.0%}" for part in ("lost", "net")),
            f"{mean['interval']:.2f}",
        ]
    table = pd.DataFrame(scores)

    def geometric_mean(values: pd.Series) -> str:
        return f"{np.exp(np.log(values).mean()):.2f}"

    loss, net = (geometric_mean(table[part] / table[f"rule_{part}"]) for part in ("lost", "net"))
    coverage = (table[f"covered_{part}"].sum() / table["zones"].sum() for part in ("lost", "net"))
    yield [
        *("geometric mean; limits pooled", "", "", "", "", "", loss, "", "", net),
        *(f"{share:.0%}" for share in coverage),
        geometric_mean(table["interval"]),
    ]


def merit_rows(seeds: Sequence[int]) -> Iterator[list[str]]:
    """What the zones' quotas cost the map, in each run's own test with the true totals."""
    yield ["case", "side", "without quotas", "with"]
    for case in (CASES[1], CASES[4], CASES[6]):
        section = land(case.data, (*case.years, case.test))
        project = {"zones": squares(case)[1], "land": section}
        merits = [
            np.mean(
                [
                    gengdi.compute(
                        project | {"seed": seed, "change": {"years": 2030, "zone_quotas": quotas}}
                    ).change.validation.scores.simulated.figure_of_merit
                    for seed in seeds
                ]
            )
            for quotas in (False, True)
        ]
        yield [case.title, str(case.side), *(f"{merit:.3f}" for merit in merits)]


def spacing_rows() -> Iterator[list[str]]:
    """The reserve of one map, from histories that differ only in how often they were mapped."""
    yield ["years between maps", "reserve by the period's probability (ha)", "by the score (ha)"]
    for step in (1, 2, 4, 8):
        section = land("wuhan_yearly", tuple(range(2004, 2013, step)))
        section |= {"cropland": 0, "reclaimable": 125}
        results = gengdi.compute({"land": section, "reserve": {}})
        cells = results.reserve.cells
        areas = (
            cells["open_ha"][cells[key] >= 0.5].sum()
            for key in ("probability", "probability_5_years")
        )
        yield [str(step), *(f"{area:,.0f}" for area in areas)]
