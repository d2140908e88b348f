import numpy as np
import pandas as pd
import pytest
import shapely
from made import NAMES, TRANSFORM, box, county, notes_text, project, raster, refusal, shapes

import gengdi

MAPS, DRIVER = county((60, 80))
START = MAPS[2010]
HALVES = shapes([box(0, 0, 60, 40), box(0, 40, 60, 80)], name=["西乡", "0102"])
# A corner of cropland and grass that is far from any town, and where the driver is low.
CORNER = np.s_[47:57, 42:52]
ZONE = shapes([box(CORNER[0].start, CORNER[1].start, CORNER[0].stop, CORNER[1].stop)])


def keys(folder, **change):
    pull = raster(folder / "pull.tif", DRIVER)
    settings = project(folder, MAPS, classes=NAMES, cropland=1, drivers=pull)
    settings["change"] |= {"years": [2015, 2020]} | change
    return settings | {"zones": HALVES}


def simulate(settings, *names):
    change = gengdi.compute(settings).change
    return [
        [change.map(year, name).values for year in (2015, 2020)] for name in ("baseline", *names)
    ]


def totals(classes):
    return np.bincount(classes.ravel(), minlength=4)[1:].tolist()


def test_required_land_converts_in_its_year_and_counts_towards_demand(tmp_path):
    scenarios = {
        "all": {"required": {"path": ZONE, "to": "built", "year": 2018}},
        "grass": {"required": {"path": ZONE, "from": "grass", "to": "built"}},
    }
    free, planned, grass = simulate(keys(tmp_path, scenarios=scenarios), *scenarios)
    assert np.array_equal(planned[0][CORNER], START[CORNER])
    assert totals(planned[0]) == totals(free[0])
    assert (planned[1][CORNER] == 3).all() and not (free[1][CORNER] == 3).any()
    assert totals(planned[1])[2] == totals(free[1])[2]
    assert (grass[0][CORNER][START[CORNER] == 2] == 3).all()
    assert not (grass[0][CORNER] == 3).all()


def test_a_plan_beyond_the_demand_raises_a_projection_and_is_refused_by_a_table(tmp_path):
    required = {"path": shapes([box(0, 0, 30, 80)]), "to": "built"}
    results = gengdi.compute(keys(tmp_path, required=required))
    end = results.change.map(2020).values
    assert (end[:30] == 3).all() and (end[30:] == 3).sum() == (START[30:] == 3).sum()
    assert "class totals follow the plan" in notes_text(results.inputs)
    table = pd.DataFrame(
        [[2020, *(totals(START) + np.array([-50, 0, 50]))]], columns=["year", 1, 2, 3]
    )
    assert "more than that" in refusal(keys(tmp_path, required=required, demand=table, years=2020))
    small = keys(
        tmp_path,
        required={"path": shapes([box(0, 0, 3, 9)]), "to": 3, "year": 2013},
        demand=table,
        years=2020,
    )
    assert totals(gengdi.compute(small).change.map(2020).values) == table.iloc[0, 1:].tolist()


def test_restrictions_outrank_the_plan_and_clashes_are_refused(tmp_path):
    top, required = (
        shapes([box(0, 0, 10, 80)]),
        {"path": shapes([box(5, 0, 12, 20)]), "to": "built"},
    )
    results = gengdi.compute(keys(tmp_path, restricted=top, required=required))
    end = results.change.map(2020).values
    assert np.array_equal(end[:10], START[:10]) and (end[10:12, :20] == 3).all()
    assert "may not become 3 (built)" in notes_text(results.inputs)
    assert "are to be both" in refusal(
        keys(tmp_path, required=[required, required | {"to": "grass"}])
    )
    assert "must name one class" in refusal(keys(tmp_path, required=required | {"to": [1, 2]}))
    assert "required.0.to: is required" in refusal(keys(tmp_path, required=top))


def test_encouraged_land_grows_sooner_the_stronger_and_only_from_its_year(tmp_path):
    zone = {"path": ZONE, "to": "built", "year": 2015}
    scenarios = {str(s): {"encouraged": zone | {"strength": s}} for s in (0.7, 1)}
    runs = simulate(keys(tmp_path, scenarios=scenarios), *scenarios)
    none, some, most = ((late[CORNER] == 3).sum() for _, late in runs)
    assert none < some < most
    assert all(np.array_equal(early, runs[0][0]) for early, _ in runs)
    assert len({tuple(totals(late)) for _, late in runs}) == 1


def test_a_seed_starts_a_town_that_then_grows(tmp_path):
    row, column = CORNER[0].start + 5, CORNER[1].start + 5
    point = shapes([shapely.Point(TRANSFORM @ (column + 0.5, row + 0.5))]).to_crs(4490)
    seeded = {"new": {"seeds": {"path": point, "to": "built", "radius": 210, "year": 2012}}}
    free, planned = simulate(keys(tmp_path, scenarios=seeded), "new")
    core = np.hypot(*(np.indices(START.shape) - np.reshape([row, column], (2, 1, 1)))) <= 2.1
    assert (planned[0][core] == 3).all()
    assert (planned[1][CORNER] == 3).sum() > core.sum() + 3
    assert not (free[1][CORNER] == 3).any()


def roads(*columns):
    return shapes([box(0, column + 0.4, 60, column + 0.6) for column in columns])


def test_a_planned_road_draws_growth_from_its_year_and_the_old_ones_stay(tmp_path):
    near = abs(np.arange(80) - 15) < 5
    draws, scattered = np.random.default_rng(0).random((2, 60, 80))
    maps = {
        2000 + 5 * n: np.uint8(1 + 2 * ((scattered < 0.3) | near & (draws < 0.1 * n)))
        for n in range(3)
    }
    settings = project(tmp_path, maps, drivers={"path": roads(15), "name": "roads"})
    ring = {"path": roads(60), "name": "Roads", "year": 2015}
    settings["change"] |= {"years": [2015, 2020], "scenarios": {"ring": {"planned": ring}}}
    settings["change"]["restricted"] = shapes([box(0, 0, 60, 30)])
    distances = gengdi.check(settings).change.scenarios[1].rules.plan.drivers[0]
    assert distances.in_year(2014).values[:, :][0, [15, 60]] == pytest.approx([0, 4500], abs=1)
    assert distances.in_year(2015).values[:, :][0, [15, 60]].tolist() == [0, 0]
    free, planned = simulate(settings, "ring")
    assert np.array_equal(planned[0], free[0])
    assert (planned[1][:, 56:65] == 3).sum() > 10 + (free[1][:, 56:65] == 3).sum()
    settings["change"]["scenarios"]["ring"]["planned"] = ring | {"name": "rails"}
    assert "no driver is named rails; land.drivers has roads" in refusal(settings)


def test_a_later_version_of_a_driver_reaches_the_forecast_and_no_test(tmp_path):
    def run(later):
        settings = keys(tmp_path) | {"reserve": {"model": "logistic"}}
        first = {"path": settings["land"]["drivers"], "name": "pull", "year": 2000}
        settings["land"]["drivers"] = [
            first | {"path": raster(tmp_path / "b.tif", later), "year": 2010},
            first,
        ]
        return gengdi.compute(settings)

    same, turned = run(DRIVER), run(DRIVER[::-1].copy())
    assert np.array_equal(same.change.validation.outcomes, turned.change.validation.outcomes)
    assert same.reserve.next_period == turned.reserve.next_period
    assert not np.array_equal(same.change.map(2020), turned.change.map(2020))
    settings = keys(tmp_path)
    settings["land"]["drivers"] = {"path": settings["land"]["drivers"], "year": 2010}
    assert "Give it the `name` of its earlier version" in refusal(settings)
    settings["land"]["drivers"] = [
        tmp_path / "pull.tif",
        {"path": roads(3), "name": "pull", "year": 2015},
    ]
    assert "numbers and shapes" in refusal(settings)


def zone_table(names=("西乡", "0102"), gains=(150, 0)):
    rows = [
        [name, 2020, *(totals(half) + np.array([-gain, 0, gain]))]
        for name, half, gain in zip(names, np.hsplit(START, 2), gains, strict=True)
    ]
    return pd.DataFrame(rows, columns=["乡镇", "年份", 1, 2, 3])


def test_each_zone_meets_its_own_row_of_the_table(tmp_path):
    table = zone_table(names=(" 西乡", 102))
    end = gengdi.compute(keys(tmp_path, years=2020, demand=table)).change.map(2020).values
    assert [totals(half) for half in np.hsplit(end, 2)] == table[[1, 2, 3]].to_numpy().tolist()


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (zone_table(names=("西乡", "东乡")), "东乡, which is no zone; the zones are 西乡, 0102"),
        (zone_table()[:1], "has no row for the zone 0102"),
        (zone_table().assign(年份=[2020, 2025]), "zone 0102: has no row for 2020"),
        (
            pd.concat([zone_table().iloc[:, :2], 2 * zone_table().iloc[:, 2:]], axis=1),
            "the demand of 西乡 for 2020 adds up to 4,800",
        ),
    ],
)
def test_a_faulty_table_per_zone_is_refused(tmp_path, table, cause):
    assert cause in refusal(keys(tmp_path, years=2020, demand=table))


def test_demand_by_zone_carries_on_each_zones_own_trend(tmp_path):
    settings = keys(tmp_path, demand="trend", demand_by_zone=True)
    settings["zones"] = shapes([box(0, 0, 60, 40), box(0, 40, 50, 80)], name=["west", "east"])
    ((early, late),) = simulate(settings)
    for at in (np.s_[:, :40], np.s_[:50, 40:]):
        built = [(classes[at] == 3).sum() for classes in MAPS.values()]
        assert (late[at] == 3).sum() == pytest.approx(built[2] + built[2] - built[0], abs=1)
    assert np.array_equal(late[50:, 40:], START[50:, 40:])
    assert (late[early == 3] == 3).all()


@pytest.mark.parametrize("by_zone", [False, True])
@pytest.mark.parametrize("target", ["built", "grass"])
def test_land_required_later_undoes_no_earlier_town(tmp_path, by_zone, target):
    required = {
        "path": shapes([box(40, 35, 60, 55)]),
        "from": "cropland",
        "to": target,
        "year": 2018,
    }
    ((early, late),) = simulate(
        keys(tmp_path, required=required, allowed={"built": []}, demand_by_zone=by_zone)
    )
    assert (early == 3).sum() > (START == 3).sum()
    assert (late[early == 3] == 3).all()


def test_a_tables_rows_between_count_and_other_years_leave_room_for_the_plan(tmp_path):
    rows = [
        [year, *(totals(START) + np.array([-n, 0, n]))] for year, n in ((2015, 10), (2020, 130))
    ]
    plan = {"encouraged": {"path": ZONE, "to": 3, "year": 2015}, "years": 2020}
    table = pd.DataFrame(rows, columns=["year", 1, 2, 3])
    first, _ = gengdi.check(keys(tmp_path, demand=table, **plan)).change.scenarios[0].stages
    assert first.parts[0].flows[:2, 2].sum() == 10
    plan["required"] = {"path": ZONE, "to": 3, "year": 2019}
    settings = keys(tmp_path, demand=table[1:], **plan)
    assert gengdi.check(settings).change.scenarios[0].stages[0].parts[0].flows[:2, 2].sum() < 35
    assert totals(gengdi.compute(settings).change.map(2020).values) == rows[1][1:]
    late = gengdi.check(keys(tmp_path, encouraged=plan["encouraged"] | {"year": 2020}))
    assert "starts too late to act by 2020" in notes_text(late)


def test_versions_of_a_zoning_layer_keep_their_categories(tmp_path):
    thirds = [box(0, 0, 60, 20), box(0, 20, 60, 40), box(0, 40, 60, 80)]
    settings = keys(
        tmp_path,
        planned={
            "path": shapes(thirds[:1], use=["Town"]),
            "field": "use",
            "name": "use",
            "year": 2015,
        },
    )
    layer = {"path": shapes(thirds, use=["farm", "park", "town"]), "field": "use"}
    later = layer | {"path": shapes(thirds, use=["park", "park", "town"]), "year": 2005}
    settings["land"]["drivers"] = [layer | {"year": 2000}, later, layer | {"year": 2010}]
    (driver,) = gengdi.check(settings).change.scenarios[0].rules.plan.drivers
    categories = [
        driver.in_year(year).values[:, :][0, [10, 30, 50]].tolist()
        for year in (2000, 2005, 2010, 2015)
    ]
    assert categories == [[0, 1, 2], [1, 1, 2], [0, 1, 2], [2, 1, 2]]


def test_a_table_per_zone_with_its_own_header_merged_years_and_a_total(tmp_path):
    table = zone_table().rename(columns={"乡镇": "XZQMC"}).astype(object)
    table.loc[2] = ["合 计", "", *table[[1, 2, 3]].sum()]
    table.loc[1, "年份"] = ""
    untidy, clean = (
        gengdi.check(keys(tmp_path, years=2020, demand=demand)).change.scenarios[0]
        for demand in (table, zone_table())
    )
    assert untidy.is_by_zone and np.array_equal(untidy.flows[2020], clean.flows[2020])


def test_every_run_meets_a_table_per_zone(tmp_path):
    losses = gengdi.compute(keys(tmp_path, demand=zone_table(), runs=2, years=2020)).change.losses
    assert np.allclose(losses["mean_ha"], losses["lost_ha"]) and losses["lost_ha"].any()


def test_row_numbers_that_resemble_zone_codes_make_no_table_per_zone(tmp_path):
    table = pd.DataFrame(
        [[n, 2010 + 5 * n, *totals(START)] for n in (1, 2)], columns=["no.", "year", 1, 2, 3]
    )
    settings = keys(tmp_path, demand=table) | {"zones": HALVES.assign(name=[1, 2])}
    assert not gengdi.check(settings).change.scenarios[0].is_by_zone
