"""Scenarios as the app edits them: their keys, typed demand and drawings."""

import made
import numpy as np
import pytest
import tomlkit
from affine import Affine

import gengdi
from gengdi.core import InputError
from gengdi.workflow.planning.demand import Measure, read_rows, write_rows
from gengdi.workflow.planning.drawings import drawn_hectares, read_drawing, write_drawing
from gengdi.workflow.planning.files import FOLDER, copy_scenario, path_to_write
from gengdi.workflow.planning.ground import read_footprint, read_ground
from gengdi.workflow.planning.pasting import read_pasted
from gengdi.workflow.planning.scenarios import ScenarioKeys, check_name
from gengdi.workflow.project_file import ProjectFile, Renamed

DEGREES = {"crs": "EPSG:4490", "transform": Affine(0.01, 0, 114, 0, -0.01, 31)}
PLACES = {
    "projected": {},
    "degrees": DEGREES,
    "rotated": {"transform": made.TRANSFORM @ Affine.rotation(20)},
    "no CRS": {"crs": None},
    "no place": {"crs": None, "transform": None},
}
NAN = np.nan


def project(folder, **place):
    maps = {
        str(y): made.raster(folder / f"{y}.tif", m, **place).name
        for y, m in made.county()[0].items()
    }
    land = {"maps": maps, "classes": {"1": "耕地", "2": "草地", "3": "建设用地"}, "cropland": 1}
    keys = {"land": land, "change": {"years": [2020], "model": "logistic"}}
    (path := folder / "project.toml").write_text(tomlkit.dumps(keys), "utf-8")
    return ProjectFile(path), read_ground(keys, path, "en", folder / "scratch/land.tif")


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    return project(tmp_path_factory.mktemp("ground"))[1]


def file_of(folder, text):
    (path := folder / "project.toml").write_text(text, "utf-8")
    return ProjectFile(path)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("place", PLACES)
def test_a_drawing_takes_the_cells_under_it(tmp_path, place):
    file, ground = project(tmp_path, **PLACES[place])
    entry = {"path": f"{FOLDER}/a.gpkg"}
    sketches = [[[[2, 3], [2, 13], [7, 13], [7, 3]]]]
    write_drawing(tmp_path / entry["path"], sketches, ground.grid, is_line=False)
    file.edit({("change", "restricted"): entry})
    expected = np.zeros((40, 50), bool)
    expected[2:7, 3:13] = True
    [ban] = gengdi.check(file.path).change.scenarios[0].rules.bans
    assert (ban.area == expected).all()
    [[ring]] = read_drawing(entry, tmp_path, ground.grid)
    assert sorted(ring[:-1]) == sorted(sketches[0][0])
    footprint = read_footprint(entry, False, file.path, ground, tmp_path / "mask.tif")
    assert (made.read(footprint.picture).filled(0) == expected).all()
    assert drawn_hectares(sketches, ground) == pytest.approx(footprint.hectares, 1e-4, nan_ok=True)


def test_a_crossed_outline_keeps_both_halves_and_a_faulty_one_changes_nothing(tmp_path, ground):
    entry = {"path": f"{FOLDER}/a.gpkg"}
    path = tmp_path / entry["path"]
    write_drawing(path, [[[[0, 0], [10, 10], [10, 0], [0, 10]]]], ground.grid, is_line=False)
    for ring in ([[0, 0], [1, 1], [2, 2]], [[-9, 0], [-5, 0], [-5, 5]], [[0, 0], [1, 1]]):
        with pytest.raises(InputError, match="The shape"):
            write_drawing(path, [[ring]], ground.grid, is_line=False)
    assert drawn_hectares(read_drawing(entry, tmp_path, ground.grid), ground) == pytest.approx(50)
    made.shapes([made.box(0, 0, 5, 5)], owner=["李"]).to_file(path)
    assert read_drawing(entry, tmp_path, ground.grid) is None  # An edit would lose the attributes.


def test_typed_areas_are_the_simulated_areas_where_cells_differ_in_size(tmp_path):
    file, ground = project(tmp_path, **DEGREES)
    measure = Measure(ground, "mu")
    assert measure.to_cells(measure.stock(ground.mapped)) == pytest.approx(ground.mapped.cells)
    typed = measure.stock(ground.mapped) + np.array([-80_000, -20_000, 100_000])
    write_rows(tmp_path / "a.csv", {2020: measure.to_cells(typed)}, ground)
    rows, is_by_zone = read_rows("a.csv", file.path, ground)
    assert measure.from_cells(rows[2020]) == pytest.approx(typed, abs=0.005) and not is_by_zone
    file.edit({("change", "demand"): "a.csv"})
    gengdi.run(file.path, tmp_path / "out")
    simulated = made.read(tmp_path / "out/change/baseline/2020.tif").data - 1
    cell_mu = typed.sum() / simulated.size
    land = gengdi.check(file.path).land
    assert land.hectares(simulated) * 15 == pytest.approx(typed, abs=cell_mu)


@pytest.mark.parametrize(
    ("text", "expected", "unit"),
    [
        (
            "年份\t耕地\t草地\t建设用地\r\n2020年\t1,100.5\t５９９.５\t300\r\n",
            [1100.5, 599.5, 300],
            "ha",
        ),
        (
            "需求表\n\t建设用地\t耕地\t合计\n2010\t1\t2\t3\n2020\t300\t1 100\t1400\n注：预测",
            [1100, NAN, 300],
            "ha",
        ),
        (
            "地类\t2010年\t2020年\n耕地\t1\t1100\n草地\t1\t600\n合计\t2\t1700",
            [1100, 600, NAN],
            "ha",
        ),
        ("year,3,2,1\n2020,300,600,1100", [1100, 600, 300], "ha"),
        ("2020\t1100\t600\t300\t2000", [1100, 600, 300], "ha"),
        ("２０２０　１，１００　６００　３００", [1100, 600, 300], "ha"),
        ("1,100\t600\t300", [1100, 600, 300], "ha"),
        ("1,100\n", [1100, NAN, NAN], "ha"),
        ("2020\t16,500\t9,000\t4,500", [16500, 9000, 4500], "mu"),
        ("年份\t耕地（万亩）\n2020\t1.650", [1.65, NAN, NAN], "wan_mu"),
    ],
)
def test_demand_is_read_as_excel_copies_it(ground, text, expected, unit):
    rows, found = read_pasted(text, Measure(ground, "ha"), [2020, 2025])
    assert (list(rows), found) == ([2020], unit)
    np.testing.assert_array_equal(rows[2020], expected)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (" \n", "no figures"),
        ("年份\t耕地\t园地\n2020\t1\t2", "园地"),
        ("2020\t1\t2", "2 columns, for 3 classes"),
        ("1\t2\t3\n" * 3, "3 rows, for 2 years"),
        ("2020\t1\t-2\t3", "-2"),
        ("2020\t1\t\t3", "empty"),
        ("2020\t1\t2\t3\n2020\t1\t2\t3", "several rows"),
        ("乡镇\t耕地\t草地\n东乡\t1\t2", "no year"),
        ("2005\t1\t2\t3", "after the last map"),
    ],
)
def test_unclear_demand_is_refused(ground, text, fault):
    with pytest.raises(InputError, match=fault):
        read_pasted(text, Measure(ground, "ha"), [2020, 2025])


def test_only_a_file_that_was_made_for_one_use_is_replaced(tmp_path):
    table = f"{FOLDER}/a_demand.csv"
    (tmp_path / FOLDER).mkdir()
    (tmp_path / table).write_text("typed")
    file = file_of(tmp_path, f'[change]\ndemand = "mine.csv"\nscenarios.a.demand = "{table}"\n')
    baseline, a, b = (ScenarioKeys(file, name) for name in ("baseline", "a", "b"))
    assert path_to_write(baseline, "demand", "mine.csv", ".csv") == f"{FOLDER}/baseline_demand.csv"
    file.edit(copy_scenario(a, "b"))
    assert b.stated("demand") != table and (tmp_path / b.stated("demand")).read_text() == "typed"
    assert path_to_write(a, "demand", table, ".csv") == table
    file.edit({(*b.key, "demand"): table})
    assert path_to_write(a, "demand", table, ".csv") == f"{FOLDER}/a_demand_2.csv"
    file.edit({a.key: None, (*b.key, "demand"): None, ("change", "demand"): table})
    assert path_to_write(b, "demand", table, ".csv") != table


def test_an_edit_keeps_what_a_scenario_inherits(tmp_path):
    text = '[change]\nrestricted = "a.shp"\nscale = { by = 2 }\n[change.scenarios.x]\n'
    scenario = ScenarioKeys(file := file_of(tmp_path, text), "x")
    file.edit(scenario.with_entry("scale", 1, {"by": 3}))
    file.edit(scenario.with_entry("restricted", 0, {"path": "b.shp"}))
    assert file.get(scenario.key) == {
        "scale": [{"by": 2}, {"by": 3}],
        "restricted": [{"path": "b.shp"}],
    }
    for key in ("scale", "scale", "restricted"):
        file.edit(scenario.with_entry(key, 0, None))
    assert file.get(scenario.key) == {"scale": []}


def test_a_renamed_scenario_keeps_its_place_and_comments(tmp_path):
    text = "[change.scenarios.runs] # why\nruns = 2 # two\n"
    text += "[change.scenarios.runs.allowed]\n[change.scenarios.b]\n"
    file = file_of(tmp_path, text)
    for name in ("B", "a/b", "con", "", "Baseline", "基准情景"):
        with pytest.raises(InputError):
            check_name(file, name, "runs")
    check_name(file, "RUNS", "runs")
    file.edit({("change", "scenarios", "runs"): Renamed("保护 1.0")})
    assert file.path.read_text("utf-8") == text.replace(".runs", '."保护 1.0"')
