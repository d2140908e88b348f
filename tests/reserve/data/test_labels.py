import numpy as np
import pytest
from made import box, codes, noise, raster, refusal, shapes

import gengdi
from gengdi.reserve.data.sample import draw_sample


def keys(folder, maps, **reserve):
    layers = {
        year: raster(folder / f"{year}.tif", np.uint8(values)) for year, values in maps.items()
    }
    return {
        "land": {"maps": layers, "cropland": 1},
        "reserve": {"square_m": 200, "model": "logistic"} | reserve,
    }


def sample_of(project):
    return draw_sample(gengdi.check(project).reserve.dataset, 0)


def test_a_minimum_area_and_persistence_by_hand(tmp_path):
    maps = {
        2000: [[2, 2, 2, 2, 2, 2]] * 2,
        2005: [[1, 2, 1, 1, 1, 1], [2, 2, 2, 2, 1, 2]],
        2010: [[1, 2, 2, 2, 1, 1], [2, 2, 2, 2, 2, 2]],
    }

    def inflow(**label):
        return sample_of(keys(tmp_path, maps, **label)).inflow_ha.round(3).tolist()

    assert inflow() == [1, 2, 3, 0, 0, 0]
    assert inflow(min_inflow_m2=20_000) == [0, 2, 3, 0, 0, 0]
    assert inflow(persistent=True) == [1, 0, 2]
    assert "min_inflow_m2" in refusal(keys(tmp_path, maps, min_inflow_m2=40_000))
    del maps[2010]
    assert "three maps at least" in refusal(keys(tmp_path, maps, persistent=True))


@pytest.mark.parametrize("year", [2015, 2020])
def test_projects_give_the_same_inflow_whether_the_map_is_from_before_or_after(tmp_path, year):
    land = np.tile([1, 1, 2, 2, 2, 2, 3, 3], (4, 1))
    land[:2, 3:5] = 1 if year == 2020 else 2
    projects = {"path": shapes([box(0, 3, 2, 5.2), box(2.1, 2.1, 2.3, 2.3)]), "years": [2015, 2020]}
    project = keys(tmp_path, {year: land}, inflow=projects | {"from": 2})
    assert sample_of(project).inflow_ha == pytest.approx([0, 2, 2.4, 0, 0, 0.04, 0, 0], rel=1e-4)
    dataset = gengdi.check(project).reserve.dataset
    assert codes(dataset.land, 2015)[0].tolist() == [1, 1, 2, 2, 2, 2, 3, 3]
    assert codes(dataset.land, 2020)[0].tolist() == [1, 1, 2, 1, 1, 2, 3, 3]
    assert "falls within `years`" in refusal(keys(tmp_path, {2018: land}, inflow=projects))


def test_one_map_and_projects_make_a_whole_run(tmp_path):
    wet = noise((60, 80), 2, 1)
    sites = np.argwhere((wet > 1) & (noise((60, 80), 0, 2) > 0.5))
    land = np.full((60, 80), 2)
    land[:, :5] = land[*sites.T] = 1
    projects = {"path": shapes([box(r, c, r + 1, c + 1) for r, c in sites]), "years": [2017, 2020]}
    project = keys(
        tmp_path, {2020: land}, inflow=projects, indicators=raster(tmp_path / "wet.tif", wet)
    )
    reserve = gengdi.run(project, tmp_path / "out").reserve
    assert reserve.blocks.average_precision > 3 * reserve.blocks.random_average_precision
    assert next(iter(reserve.importance)).name == "wet"
    assert (reserve.top_cells["wet"] > 1).all()
    assert (
        reserve.top_cells["probability"].tolist()
        == np.sort(reserve.probabilities, None)[:-21:-1].tolist()
    )
    assert "In the 3 years after 2020" in (tmp_path / "out/report.html").read_text("utf-8")


def test_projects_take_their_start_from_a_real_map_and_never_act_as_a_predictor(tmp_path):
    before = np.tile([1, 1, 2, 3, 2, 2], (2, 1))
    maps = {2014: before, 2024: np.tile([1, 1, 1, 3, 2, 2], (2, 1))}
    shapes([box(0, 0, 2, 4)]).to_file(path := tmp_path / "done.gpkg")
    project = keys(tmp_path, maps, inflow={"path": path, "layer": "done", "years": [2015, 2020]})
    project["land"] |= {"built": 3, "drivers": tmp_path / "*.gpkg"}
    inputs = gengdi.check(project)
    assert sample_of(project).inflow_ha == pytest.approx([0, 2, 0], rel=1e-4)
    assert inputs.reserve.dataset.land.years == [2015, 2024] and not inputs.land.drivers
    for leak in (path, {"path": tmp_path / "2024.tif", "value": 1}):
        assert "would leak the outcome" in refusal(
            project | {"reserve": project["reserve"] | {"indicators": leak}}
        )
    assert gengdi.check(
        project | {"reserve": project["reserve"] | {"indicators": tmp_path / "2014.tif"}}
    )
    project["land"]["drivers"] = path
    assert "leak the outcome" in refusal(project)
