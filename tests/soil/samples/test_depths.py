"""Samples from several depths. All data is synthetic, but for the test that takes `public_soil`."""

from datetime import date

import numpy as np
import pytest
import shapely
from made import notes_text, refusal, shapes, soil_project, soil_samples
from numpy.testing import assert_allclose

import gengdi
from gengdi.cli import main

SITES = soil_samples(20)[0]
SHARES = 1, 0.5, 0.25


def profiles(**columns):
    """Three layers at each site, with all, half and a quarter of its topsoil's value."""
    table = SITES.loc[SITES.index.repeat(3)].reset_index(drop=True)
    table["om"] *= np.tile(SHARES, len(SITES))
    return table.assign(**{name: list(cells) * len(SITES) for name, cells in columns.items()})


def checked(table, **soil):
    return gengdi.check(soil_project(table, resolution=500, **soil))


def values(table, **soil):
    return checked(table, **soil).soil.first.training.values


LAYERS_OF_20_CM = [
    {"深度(cm)": ["0-20", "20-40", "40-60"]},
    {"土层": ["0~20cm", "２０～４０ｃｍ", "40—60厘米"]},
    {"Depth_m": ["0-0.2", "0.2-0.4", "0.4-0.6"]},
    {"SampDepth": ["0,0 - 0,2", "0,2 - 0,4", ">0,4"]},
    {"depth (mm)": ["0-200", "200-400", "400+"]},
    {"备注": ["A(0至20)", "B(20至40)", "C(40至60)"]},
    {"上界": [0, 20, 40], "下界": [20, 40, 60], "层次": "ABC"},
    {"土层下限（cm）": [20, 40, 60], "土层上限（cm）": [0, 20, 40]},
    {"采样深度_起始": [0, 20, 40], "采样深度_终止": ["20cm", "40cm", "60cm"]},
    {"upper": [0, 0.2, 0.4], "lower": [0.2, 0.4, 0.6]},
    {"Top": [0, -20, -40], "Bottom": [-20, -40, -60]},
    {"hzdept_r": [0, 20, 40], "hzdepb_r": [20, 40, 60]},
    {"UpperDepth": [0, 20, 40], "LowerDepth": [20, 40, 60]},
    {"depth_from": [0, 20, 40], "depth_to": [20, 40, 60]},
    {"depth": [20, 40, 60], "耕层厚度": [18, 18, 18]},
    {"取样深度": [0, 20, 40]},
    {"土层(cm) 上界": [0, 20, 40], "土层(cm) 下界": [20, 40, 60]},
    {"Depth (bottom)": [20, 40, 60], "Depth (top)": [0, 20, 40]},
    {"bottom_cm": [20, 40, 60]},
    {"土层深度/m": [0.2, 0.4, 0.6]},
    {"深度下限": [0, 20, 40], "深度上限": [20, 40, 60]},
    {"z1": [0, 20, 40], "z2": [20, 40, 60]},
    {"cm": [20, 40, 60]},
]


@pytest.mark.parametrize("columns", LAYERS_OF_20_CM, ids=lambda columns: next(iter(columns)))
def test_a_layer_is_the_mean_by_thickness_and_is_never_taken_unasked(columns):
    table = profiles(**columns)
    message = refusal(soil_project(table))
    assert next(iter(columns)) in message
    assert "depth = [0, 20]" in message
    assert_allclose(values(table, depth=[0, 30]), SITES.om * (20 + 10 * 0.5) / 30)
    assert_allclose(values(table[::-1], depth=[20, 40])[::-1], SITES.om * 0.5)


@pytest.mark.parametrize(
    "cells",
    [
        [date(2024, 10, 20), "20-40"],
        ["10月20日", "20-40"],
        ["20-Oct", "20-40"],
        ["2024/10/20", "20-40"],
        [date(2020, 10, 1), "20-40"],
    ],
)
def test_a_range_that_excel_took_for_a_date(cells, tmp_path):
    profiles(深度=["0-10", *cells]).to_excel(tmp_path / "s.xlsx", index=False)
    assert_allclose(values(tmp_path / "s.xlsx", depth=[0, 40]), SITES.om * (10 + 5 + 5) / 40)


def test_depths_under_a_header_of_two_rows(tmp_path):
    rows = profiles(top=[0, 20, 40], bottom=[20, 40, 60]).to_csv(header=False, index=False)
    (tmp_path / "s.csv").write_text("x,y,om,深度(cm),\n,,,上界,下界\n" + rows, "utf-8")
    assert_allclose(values(tmp_path / "s.csv", depth=[0, 40]), SITES.om * 0.75)


def test_middles_are_told_from_bottoms_by_the_layer_or_asked_about():
    table = profiles(depth=[10, 30, 50])
    assert_allclose(values(table, depth=[0, 40]), SITES.om * 0.75)
    assert "bottoms or their middles" in refusal(soil_project(table, depth=[0, 25]))
    assert_allclose(values(table, depth=30), SITES.om * 0.5)


@pytest.mark.parametrize(
    ("header", "names"),
    [("层次", [1, 2, 3]), ("Horizon", "ABC"), ("类型", ["耕层", "犁底层", "心土层"])],
)
def test_a_layer_that_has_only_a_name(header, names):
    table = profiles(**{header: names})
    for keys in ({}, {"depth": [0, 20]}):
        assert f'depth = "{names[0]}"' in refusal(soil_project(table, **keys))
    assert_allclose(values(table, depth=names[1]), SITES.om * 0.5)


def test_a_named_horizon_of_two_samples_is_weighted():
    table = profiles(horizon="ABB", depth=["0-10", "10-20", "20-50"])
    assert_allclose(values(table, depth="b"), SITES.om * (10 * 0.5 + 30 * 0.25) / 40)


def test_a_vector_layer_and_coordinates_in_a_profiles_first_row(tmp_path):
    table = profiles(depth=["0-10", "10-20", "20-40"])
    layer = shapes(shapely.points(table.x, table.y), om=table.om, depth=table.depth)
    layer.to_file(tmp_path / "s.shp")
    assert "0-10, 10-20, 20-40" in refusal(soil_project(tmp_path / "s.shp"))
    assert_allclose(values(tmp_path / "s.shp", depth="0-20"), SITES.om * 0.75)
    table.loc[table.index % 3 > 0, ["x", "y"]] = np.nan
    table.loc[3, ["x", "y"]] = np.nan
    assert_allclose(values(table, depth=[0, 20]), SITES.om.drop(1) * 0.75)


def test_sites_that_cover_part_of_the_layer_are_listed():
    table = profiles(depth=["0-15", "15-20", "20-40"])
    table.loc[[1, 3], "om"] = np.nan
    table.loc[8, "depth"] = ""
    plan = checked(table, depth=[0, 20]).soil.first
    assert_allclose(plan.training.values, [SITES.om[0], *SITES.om[2:] * 17.5 / 20])
    assert plan.samples.table.remarks[:9].tolist() == [
        *("part of the layer", "no value", "other depth"),
        *("no value", "too little of the layer", "other depth"),
        *("", "in its site's mean", "no depth"),
    ]
    assert "three quarters" in refusal(soil_project(table, depth=[0, 100]))
    assert "has no layer 50–60 cm" in refusal(soil_project(table, depth=[50, 60]))


def test_replicates_share_their_thickness_and_the_thinnest_sample_counts():
    assert_allclose(values(profiles(depth=["0-10", "0-10", "10-20"]), depth=[0, 20]), SITES.om / 2)
    assert_allclose(values(profiles(depth=["0-20", "0-40", "0-60"]), depth=[0, 20]), SITES.om)
    table = profiles(depth=["0-20", "0-20", "20-40"])
    assert_allclose(values(table, depth=[0, 20]), table.om[table.depth == "0-20"])


def test_a_column_as_covariate_is_averaged_like_the_target():
    table = profiles(depth=["0-10", "10-40", "40-60"], clay=[10, 30, 99])
    training = checked(table, depth=[0, 40], covariates="clay", model="forest").soil.first.training
    assert_allclose(training.locations.covariates, 25)


def test_one_depth_per_site():
    overlapping = SITES.assign(depth=["0-15", "0-20"] * 10)
    assert "differ between sites" in notes_text(checked(overlapping))
    for column in ({"depth": ["0-20", "20-40"] * 10}, {"采样深度": [20, 40] * 10}):
        assert "several depths" in refusal(soil_project(SITES.assign(**column)))
        assert_allclose(values(SITES.assign(**column), depth=[0, 20]), SITES.om[::2])
    assert "several depths" in refusal(soil_project(SITES.assign(horizon=["Ap", "Bt"] * 10)))
    assert len(values(SITES.assign(horizon=["Ap", "A1"] * 10))) == 20


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"id": ["1-1", "1-2", "1-3"], "date": ["2024-10-20", "2024-10-21", "2024-11-02"]}, {}),
        ({"耕层厚度": [15, 20, 30], "土层厚度": [40, 60, 90], "地下水埋深": [50, 80, 99]}, {}),
        ({"耕层pH": [5, 6, 30], "lower": [1, 20, 30], "upper": [5, 40, 60]}, {}),
        ({"depth": ["0-20", "0~20cm", "0—20"]}, {}),
        ({"depth": [20, 40, 60]}, {"target": "depth"}),
        ({"depth": [20, 40, 60], "layer": "ABC"}, {"covariates": "depth", "model": "forest"}),
        ({"layer": ["2019", "2020", "2021"]}, {"depth_columns": "none"}),
    ],
)
def test_replicates_and_other_columns_are_no_profiles(columns, keys):
    assert len(values(profiles(**columns), **keys)) == 60


def test_real_topsoils_of_uneven_depth_are_one_layer(public_soil):
    points = public_soil / "edgeroi" / "points.csv"
    assert len(values(points, target="soc", crs="EPSG:28355")) == 321


def test_a_layer_without_points():
    empty = shapes([], om=[], depth=[])
    assert "has no row" in refusal(soil_project(empty, depth=[0, 20]))


def test_columns_of_other_names_are_asked_for():
    table = profiles(a=[0, 20, 40], b=[20, 40, 60])
    assert "`depth_columns`" in refusal(soil_project(table, depth=[0, 20]))
    assert_allclose(values(table, depth=[0, 40], depth_columns=["a", "b"]), SITES.om * 0.75)
    unread = profiles(depth=["0-20", "20-40", "deep"])
    assert "which hold deep" in refusal(soil_project(unread, depth=[0, 20]))


@pytest.mark.parametrize("depth", [[20, 0], [0, 0.2], [0, 20, 40], [], ["a", "b"]])
def test_a_depth_that_is_no_layer(depth):
    assert "a top and a bottom in cm" in refusal(soil_project(SITES, depth=depth))


@pytest.mark.parametrize("words", [["0", "20"], ["0-20"], ["[0,", "20]"], ["0,20"]])
def test_the_flag(words, monkeypatch):
    projects = []
    monkeypatch.setattr(gengdi, "run", lambda keys, *_, **__: projects.append(keys) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["soil", "s.csv", "--target", "om", "--depth", *words])
    assert gengdi.load_project(projects[0]).soil.depth == [0, 20]


def test_upper_middle_and_lower_are_layers_only_within_a_site():
    table = profiles(部位="上中下")
    assert 'depth = "上"' in refusal(soil_project(table))
    assert_allclose(values(table, depth="上"), SITES.om)
    assert_allclose(values(SITES.assign(坡位=["上", "下"] * 10)), SITES.om)
