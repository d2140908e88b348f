"""The table of classes against what a run reads, and its edits against what they must not break."""

import json
import random
import tomllib

import numpy as np
import pytest
import rasterio
import tomlkit
from made import county, parcels, project, raster, refusal

import gengdi
from gengdi.geo.colours import class_colours
from gengdi.workflow.classes import edits
from gengdi.workflow.classes.inventory import read_inventory
from gengdi.workflow.classes.table import SHOWN_ROLES, ClassTable
from gengdi.workflow.keys import differences
from gengdi.workflow.project_file import ProjectFile

NAMES = {"1": "fields", "2": "grass", "3": "urban"}


class Editing:
    """A project file that is edited as the app does it."""

    def __init__(self, folder, keys):
        (folder / "project.toml").write_text(
            tomlkit.dumps(json.loads(json.dumps(keys, default=str))), "utf-8"
        )
        self.file, self.reads, self.inventory = ProjectFile(folder / "project.toml"), 0, None
        self.refresh()

    def refresh(self):
        keys, path = self.file.keys, self.file.path
        if not (self.inventory and self.inventory.is_valid_for(keys, path)):
            self.inventory, self.reads = read_inventory(keys, path), self.reads + 1
        self.table = ClassTable(self.inventory, keys, path, "en")

    def __call__(self, edit, *arguments):
        keys = edit(self.table, *arguments)
        self.file.edit(differences(self.file.keys, keys))
        assert self.file.keys == keys
        self.refresh()
        return keys

    @property
    def roles(self):
        return [self.table.role(k) for k in range(len(self.table.legend))]

    def checked(self):
        inputs = gengdi.check(self.file.path)
        assert inputs.land.legend == self.table.legend
        assert not self.table.problems and not self.table.doubts
        for year, areas in inputs.land.class_areas.items():
            assert areas.tolist() == self.inventory.areas[year].tolist()
        return inputs


def test_it_needs_only_the_maps(tmp_path):
    keys = project(tmp_path, drivers="missing.tif", cropland=["nothing"], resolution="x")
    editing = Editing(tmp_path, {"land": keys["land"], "zones": 5, "area_unit": "亩"})
    table = editing.table
    cells = np.bincount(county()[0][2010].ravel())[1:]
    assert table.inventory.areas[2010] == pytest.approx(cells, rel=0.01)
    assert table.area(2) == "30"
    assert [text in str([p.en for p in table.problems]) for text in ("nothing", "resolution")] == [
        True,
        True,
    ]
    assert editing(edits.set_role, 0, "cropland")["land"]["cropland"] == [1]
    assert len(editing.table.problems) == 1


def test_maps_without_a_place_take_it_from_a_driver_as_in_a_run(tmp_path):
    maps, driver = county()
    layers = {year: raster(tmp_path / f"{year}.tif", maps[year], crs=None) for year in maps}
    keys = project(tmp_path, layers, drivers=raster(tmp_path / "driver.tif", driver))
    assert Editing(tmp_path, keys).checked().land.metrics.has_scale


def test_a_rename_keeps_every_key_and_table_that_names_the_class(tmp_path):
    keys = project(tmp_path, classes=NAMES, cropland="fields", colours={"urban": "#102030"})
    cells = np.bincount(county()[0][2010].ravel())[1:] + np.array([-20, 0, 20])
    (tmp_path / "demand.csv").write_text(
        f"year,fields,grass,urban\n2020,{','.join(map(str, cells))}"
    )
    area = {"path": keys["land"]["maps"][2010], "value": 2}
    keys["change"] |= {"allowed": {"urban": ["urban"]}, "patch_size": {"urban": "observed"}}
    keys["change"]["scenarios"] = {
        "urban": {"scale": {"from": "Fields", "to": "3 (urban)", "by": 0.5}},
        "told": {"demand": "demand.csv", "restricted": [area | {"to": ["urban", "cropland"]}]},
    }
    keys["balance"] = {"closed_classes": "urban", "recoverable": area | {"from": "grass"}}
    editing = Editing(tmp_path, keys | {"reserve": {}})
    before = editing.checked().change.scenarios

    for position, name in enumerate(["耕作区", "urban area", "片区"]):
        editing(edits.rename, position, name)
    keys, after = editing.file.keys, editing.checked().change.scenarios
    assert keys["change"]["scenarios"]["urban"]["scale"] == {
        "from": "耕作区",
        "to": "片区",
        "by": 0.5,
    }
    assert keys["land"]["aliases"] == {"fields": 1, "grass": 2, "urban": 3}
    assert editing.roles == ["cropland", "built", "built"]
    assert editing.table.colours[2] == "#102030" and editing.reads == 1
    for old, new in zip(before, after, strict=True):
        assert np.array_equal(old.rules.allowed, new.rules.allowed)
        assert np.array_equal(old.rules.factors, new.rules.factors)
    for name in ("urban", "3"):
        with pytest.raises(gengdi.InputError, match="different name"):
            editing(edits.rename, 0, name)


def test_a_name_that_is_taken_over_does_not_take_the_rules_along(tmp_path):
    keys = project(tmp_path, classes=NAMES, cropland=1)
    keys["change"]["scale"] = {"from": "cropland", "to": "urban", "by": 0.5}
    editing = Editing(tmp_path, keys)
    editing(edits.rename, 1, "urban")
    assert editing(edits.rename, 1, "cropland")["change"]["scale"] == {
        "from": 1,
        "to": 3,
        "by": 0.5,
    }


@pytest.mark.parametrize("land", [{}, {"legend": "clcd"}, {"classes": NAMES, "cropland": "fields"}])
def test_after_any_edits_a_run_reads_what_the_table_shows(tmp_path, land):
    maps = {year: np.pad(cells, 3) for year, cells in county()[0].items()}
    editing, choose = Editing(tmp_path, project(tmp_path, maps, **land)), random.Random(1).choice
    for turn in range(60):
        position, expected, names = choose([0, 1, 2]), editing.roles, editing.table.legend.names
        try:
            if turn % 2:
                expected[position] = choose([*SHOWN_ROLES, None])
                editing(edits.set_role, position, expected[position])
                assert (editing.roles, editing.table.legend.names) == (expected, names)
            else:
                name = choose(["", "forest", "水田", "grass", "pasture", "x", "built", "cropland"])
                editing(edits.rename, position, name)
                assert editing.table.legend.names[position] == name or not name
        except gengdi.InputError as error:
            assert "one class must be cropland" in str(error) and "legend" in land
        assert not editing.table.problems
        if turn % 6 == 5 and not editing.table.doubts:
            editing.checked()


def test_a_doubtful_code_is_shown_and_can_be_either(tmp_path):
    maps = county()[0]
    for cells in maps.values():
        cells[10:14, 10:14], cells[0, :5] = 7, 255
    layers = {y: raster(tmp_path / f"{y}.tif", cells, nodata=255) for y, cells in maps.items()}
    editing = Editing(tmp_path, keys := project(tmp_path, layers, classes=NAMES))
    assert "7 has no name" in refusal(keys) and list(editing.table.doubts) == ["7"]
    editing(edits.set_nodata, "7")
    assert editing.checked().land.mapped.sum() == 2000 - 16 - 5
    editing(edits.set_class, "7")
    editing(edits.set_class, "7")
    assert editing.checked().land.legend.names[3] == "class 7"


def test_clouds_that_stop_the_reader_are_a_question(tmp_path):
    maps = county()[0]
    for i, cells in enumerate(maps.values()):
        cells[5 + 10 * i : 10 + 10 * i, 10:20] = 255
    editing = Editing(tmp_path, keys := project(tmp_path, maps))
    assert "as clouds do" in refusal(keys) and "as clouds do" in editing.table.doubts["255"].en
    editing(edits.set_nodata, "255")
    assert editing.checked().land.legend.codes == (1, 2, 3)


def test_a_wrong_legend_still_shows_the_codes_and_those_that_fit(tmp_path):
    maps = {year: np.uint8([0, 82, 71, 23])[cells] for year, cells in county()[0].items()}
    keys = project(tmp_path, maps, legend="clcd", classes={23: "town"})
    keys["change"]["scale"] = {"to": "town", "by": 0.5}
    editing = Editing(tmp_path, keys)
    (problem,) = editing.table.problems
    assert "does not fit clcd" in problem.en and editing.table.fitting_legends == ["nlcd"]
    editing(edits.choose_legend, "nlcd")
    assert editing.roles == ["built", "reclaimable", "cropland"]
    assert editing(edits.without_overrides)["change"]["scale"]["to"] == 23
    assert editing.checked().land.legend.names[0] != "town"


def test_survey_parcels_by_code_in_groups_and_without_a_legend(tmp_path):
    layers, codes = {}, {1: "0101", 2: "0301", 3: "0702"}
    for year, cells in county((12, 15))[0].items():
        marks = np.where(cells == 2, "即可恢复", "")
        layers[year] = tmp_path / f"{year}.gpkg"
        parcels(cells, codes, ZZSXMC=marks).to_file(layers[year])
    keys = project(tmp_path, layers, resolution=30)
    keys["change"]["scale"] = {"from": "水田", "by": 0.5}
    editing = Editing(tmp_path, keys)
    assert editing.roles == ["paddy", "forest", "built"] and editing.table.ready_legend == "codes"
    assert editing.table.reserve == ["closed", "recoverable", "closed"]
    assert editing(edits.set_role, 1, "reclaimable")["land"]["reclaimable"] == ["0301"]
    assert editing.table.reserve[1] == "open" and editing.reads == 1
    editing(edits.without_overrides)
    editing(edits.choose_legend, "groups")
    assert editing.checked().land.legend.labels == ("03", "20", "0101")
    assert editing(edits.choose_legend, None)["change"]["scale"]["from"] == "0101"
    assert editing.roles == [None] * 3 and editing.checked()


def test_dates_that_are_matched_by_their_names_stay_matched(tmp_path):
    layers, (maps, _) = {}, county()
    for year, cells in maps.items():
        order = [1, 2, 3] if year == 2010 else [3, 1, 2]
        layers[year] = raster(tmp_path / f"{year}.tif", np.uint8([0, *order])[cells])
        names = ["", *(NAMES[str(order.index(code) + 1)] for code in (1, 2, 3))]
        categories = "".join(f"<Category>{name}</Category>" for name in names)
        (tmp_path / f"{year}.tif.aux.xml").write_text(
            f'<PAMDataset><PAMRasterBand band="1"><CategoryNames>{categories}</CategoryNames>'
            "</PAMRasterBand></PAMDataset>"
        )
    editing = Editing(tmp_path, project(tmp_path, layers))
    before = editing.checked().land
    editing(edits.set_role, 0, "cropland")
    editing(edits.rename, 2, "town")
    after = editing.checked().land
    assert after.legend.names == ("fields", "grass", "town")
    assert all(np.array_equal(before.maps[year], after.maps[year]) for year in maps)


def test_a_map_that_is_replaced_is_read_again(tmp_path):
    editing = Editing(tmp_path, project(tmp_path))
    raster(tmp_path / "lu2010.tif", county()[0][2010] + 1)
    editing.refresh()
    assert editing.table.legend.codes == (1, 2, 3, 4)


def test_a_colour_reaches_every_output_and_trains_nothing(tmp_path):
    editing = Editing(tmp_path, project(tmp_path, cropland=1))
    first = gengdi.run(editing.file.path)
    editing(edits.set_colour, 1, "#123456")
    again, folder = gengdi.run(editing.file.path), tmp_path / "results"
    colours = class_colours(first.inputs.land.legend)
    assert class_colours(again.inputs.land.legend) == [colours[0], "#123456", colours[2]]
    assert len(again.cache_hits) == 3
    with rasterio.open(next(folder.glob("change/baseline/*2020.tif"))) as file:
        assert file.colormap(1)[2] == (0x12, 0x34, 0x56, 255)
    assert "#123456" in (folder / "report.html").read_text("utf-8")
    gengdi.export(folder)
    assert any("#123456" in style.read_text("utf-8") for style in folder.rglob("*.qml"))
    keys = tomllib.loads(editing.file.path.read_text("utf-8"))
    keys["land"]["colours"] = {1: "red"}
    assert "red is no colour" in refusal(keys)
