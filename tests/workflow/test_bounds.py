"""Numbers and names that no run could work with are refused before it starts."""

import re
from pathlib import Path

import pytest
from made import project, refusal

import gengdi
from gengdi.cli import main

ROOT = Path(__file__).resolve().parents[2]
AREA = {"path": "area.shp", "to": 1}
SECTIONS = {
    "land": {"maps": {2000: "a.tif", 2005: "b.tif"}},
    "change": {"years": 2010},
    "reserve": {},
    "balance": {},
    "crops": {"image": "image.tif", "labels": "labels.tif"},
    "soil": {"points": "samples.csv", "target": "om"},
}


@pytest.mark.parametrize(
    ("place", "at_limit", "beyond"),
    [
        ("change.scale", {"by": 1000}, {"by": 1e300}),
        ("change.seeds", AREA | {"radius": 100_000}, AREA | {"radius": 1e9}),
        ("change.runs", 10_000, 10_001),
        ("change.minutes", 100_000, 1e300),
        ("change.craunet", {"epochs": 100_000}, {"epochs": 1e308}),
        ("change.craunet", {"tiles_per_epoch": 10**6}, {"tiles_per_epoch": 10**400}),
        ("change.msvm", {"c": [1] * 50}, {"c": [1] * 51}),
        ("reserve.buffer", 500, 501),
        ("reserve.square_m", 100_000, 1e300),
        ("reserve.epochs", 100_000, 1e308),
        ("reserve.inflow", *({"path": "x.shp", "years": [2000, end]} for end in (3000, 20_230))),
        ("balance.min_site_ha", 10**9, 1e300),
        ("crops.epochs", 100_000, 1e308),
        ("crops.tiles_per_epoch", 10**6, 10**400),
        ("crops.predict", {"path": "x.tif", "scale": 1e9}, {"path": "x.tif", "scale": 1e300}),
        ("soil.resolution", 100_000, 1e300),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_number_beyond_its_limit_is_refused_by_name(place, at_limit, beyond):
    section, key = place.split(".")
    assert gengdi.load_project(SECTIONS | {section: SECTIONS[section] | {key: at_limit}})
    with pytest.raises(gengdi.InputError, match=place):
        gengdi.load_project(SECTIONS | {section: SECTIONS[section] | {key: beyond}})


def test_a_forecast_reaches_two_centuries_and_no_further(tmp_path):
    keys = project(tmp_path)
    keys["change"] |= {"years": 2210, "scenarios": {"late": {"years": [2030, 2211]}}}
    assert refusal(keys) == (
        "change.scenarios.late.years: 2211 is more than 200 years after the last land map, of 2010"
    )


def with_scenario(name):
    return SECTIONS | {"change": {"years": 2010, "scenarios": {name: {}}}}


def test_no_scenario_is_named_like_a_result_or_its_cache(tmp_path):
    from gengdi.workflow.outputs import outputs

    keys = project(tmp_path)
    keys["change"] |= {"runs": 2, "compare": "mlp", "ascii": True}
    paths = [Path(name) for name in outputs(gengdi.check(keys))]
    names = {path.parts[1] for path in paths if path.parts[0] == "change"}
    assert {"model.npz", "baseline"} < names
    for name in [*names, "validation.tif.ovr"]:
        for spelled in (name, name.upper()):
            with pytest.raises(gengdi.InputError, match="scenarios"):
                gengdi.load_project(with_scenario(spelled))


@pytest.mark.parametrize("name", ["Nul", "con .1", "COM¹", "conout$", "a:b", "plan.", "🌾" * 70])
def test_no_scenario_has_a_name_that_a_folder_cannot_have(name):
    with pytest.raises(gengdi.InputError, match="cannot be the name of a folder"):
        gengdi.load_project(with_scenario(name))


@pytest.mark.parametrize("name", ["耕地保护", "control", "SSP2-4.5", "model"])
def test_ordinary_names_of_scenarios_pass(name):
    assert name in gengdi.load_project(with_scenario(name)).change.scenarios


def test_the_documented_commands_need_nothing_that_windows_powershell_lacks():
    pages = [path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]]
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", "".join(pages), re.DOTALL)
    lines = "".join(blocks).splitlines()
    assert len(lines) > 10
    assert [line for line in lines if re.search(r"&&|\|\||\\$|^export |^\w+=|'.*\"", line)] == []


def test_a_table_that_powershell_stripped_of_its_quotes_gets_the_remedy(capsys):
    assert main(["change", "a2000.tif", "--years", "2030", "--scale", "{ to = built }"]) == 2
    assert "each text within it in single quotes" in capsys.readouterr().err
