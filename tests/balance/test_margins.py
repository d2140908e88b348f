"""Credited gain, prediction intervals and verdicts, on a county small enough to work by hand."""

import numpy as np
import pandas as pd
import pytest
from made import account_of, box, county, notes_text, project, shapes

import gengdi
from gengdi.balance.answer import Answer
from gengdi.balance.tables.sheets import BalanceSheets
from gengdi.land.exchange import Draws

CLASSES = {1: "cropland", 2: "grass", 3: "built", 4: "forest"}
# Cells of 1 ha. Each row is a zone.
START = np.uint8(
    [[1, 1, 1, 1, 4, 4, 4, 2, 3], [1, 1, 2, 2, 2, 2, 2, 3, 3], [1, 1, 1, 1, 1, 1, 2, 3, 3]]
)
END = np.uint8(
    [[3, 3, 4, 1, 1, 1, 1, 1, 3], [3, 1, 2, 2, 2, 2, 2, 3, 3], [3, 3, 3, 3, 3, 1, 2, 3, 3]]
)
ROWS = [box(row, 0, row + 1, 9) for row in range(3)]


def checked(folder, zones=ROWS, classes=CLASSES, **balance):
    before = START.copy()
    before[0, 0] = 2
    keys = project(folder, {2005: before, 2010: START}, classes=classes, cropland=1)
    named = shapes(zones, name=["north", "middle", "south"])
    return gengdi.check(keys | {"zones": named, "reserve": {}, "balance": balance})


def losses(*factors):
    """Nineteen draws, whose extremes are the interval's bounds. The gain is as on the map."""
    draws = np.ones((2, 19, 3))
    draws[0, : len(factors)] = np.reshape(factors, (-1, 1))
    return lambda year: Draws(*draws)


def test_gain_on_closed_land_offsets_only_the_loss_to_its_class(tmp_path):
    north = account_of(checked(tmp_path), END - 1).table.iloc[0]
    # It clears 3 ha of forest and loses 1 ha to forest, and it ploughs 1 ha of grass.
    columns = ["lost", "lost_to_built", "gained", "net", "exchange", "credited", "gap", "needed"]
    hectares = north[[f"{name}_ha" for name in columns]].tolist()
    assert hectares == pytest.approx([3, 2, 4, 1, 1, 2, 1, 1], abs=1e-4)
    assert north["verdict"] == "gap"


def test_the_three_verdicts_come_from_the_interval_of_the_margin(tmp_path):
    account = account_of(checked(tmp_path), END - 1, draws=losses(0.4, 0.4, 2))
    table = account.table
    # The north ploughs 1 ha and exchanges a third of its loss. The others have 5 and 1 ha of
    # reserve. None loses more than its 4, 2 and 6 ha.
    wanted = [[1.2, 4, -5 / 3, 0.2], [0.4, 2, 3, 4.6], [2, 6, -5, -1]]
    bounds = ["lost_lower_ha", "lost_upper_ha", "margin_lower_ha", "margin_upper_ha"]
    assert np.allclose(table[bounds], wanted, atol=1e-4)
    assert table["verdict"].tolist() == ["uncertain", "closes", "gap"]
    assert table["gap_chance"].tolist() == pytest.approx([17 / 19, 0, 1])
    region = account.totals.iloc[0]
    assert region[bounds].tolist() == pytest.approx([3.6, 12, -11 / 3, 3.8], abs=1e-4)
    assert (region["verdict"], region["gap_ha"]) == ("uncertain", pytest.approx(5, abs=1e-4))


def test_only_a_surplus_that_holds_at_its_lower_limit_is_offered(tmp_path):
    inputs = checked(tmp_path)
    for likely, factor, surplus, offered in (
        (9, 1, 4, 4),
        (9, 2, 4, 3),
        (4, 1, 1, 1),
        (4, 2, 1, 0),
    ):
        scores = np.ones(START.shape)
        scores[1, likely:] = 0
        account = account_of(inputs, END - 1, scores, draws=losses(factor))
        assert account.table["surplus_ha"][1] == pytest.approx(surplus, abs=1e-4)
        assert account.transfers["amount"].sum() == pytest.approx(offered, abs=1e-4)


def test_a_zone_that_the_maps_hardly_cover_gets_no_verdict_and_gives_nothing(tmp_path):
    zones = [ROWS[0], box(1, 0, 2, 100), ROWS[2]]
    account = account_of(checked(tmp_path, zones), END - 1)
    middle = account.table.iloc[1]
    assert middle[["verdict", "gap_chance", "gap_ha", "surplus_ha"]].isna().all()
    assert middle["lost_ha"] == pytest.approx(1, abs=1e-4)
    assert account.transfers.empty and "middle" not in set(account.sites["zone"])
    assert account.totals["surplus_ha"].item() == 0
    assert account.totals["margin_ha"].item() == pytest.approx(-5, abs=1e-4)
    lenient = account_of(checked(tmp_path, zones, min_mapped_share=0.05), END - 1)
    assert lenient.table["verdict"][1] == "closes"


def test_the_answer_claims_no_target_of_a_zone_without_a_verdict(tmp_path):
    def answer_text(zones):
        inputs = checked(tmp_path, zones, retention_ha={"middle": 50, "south": 1})
        answer = Answer(BalanceSheets(account_of(inputs, END - 1), "ha"), "plan", 2020)
        return " ".join(paragraph.en for paragraph in answer.paragraphs())

    wide = [box(row, 0, row + 1, 100) for row in range(3)]
    assert "retention target is missed" in answer_text(ROWS)
    assert "zones that have a verdict are expected to meet" in answer_text(
        [ROWS[0], wide[1], ROWS[2]]
    )
    assert "retention" not in answer_text(wide) and "too little of any zone" in answer_text(wide)


def test_unnamed_classes_leave_the_reserve_blank_and_the_answer_names_the_key(tmp_path):
    keys = project(tmp_path, cropland=1) | {"reserve": {"model": "logistic"}}
    gengdi.run(keys, tmp_path / "out")
    row = pd.read_csv(tmp_path / "out/balance/balance.csv").iloc[0]
    assert row[["reserve_ha", "eligible_ha", "reserve_lower_ha"]].isna().all()
    assert (row["sites"], row["credited_ha"], row["verdict"]) == (0, 0, "gap")
    assert row["gap_ha"] == pytest.approx(row["lost_ha"])
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "set land.reclaimable" in page and "on the trend alone" in page
    assert (tmp_path / "out/reserve/probability.tif").is_file()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_cropland_that_only_shrinks_has_an_account_with_no_reserve_model(tmp_path, language):
    maps = county()[0]
    maps = {year: np.where(classes == 3, classes, maps[2000]) for year, classes in maps.items()}
    keys = project(tmp_path, maps, classes=CLASSES, cropland=1)
    results = gengdi.run(keys | {"reserve": {}, "language": language}, tmp_path / "out")
    row = pd.read_csv(tmp_path / "out/balance/totals.csv").iloc[0]
    assert row["gap_ha"] == pytest.approx(row["lost_ha"]) and row["verdict"] == "gap"
    assert np.isnan(row["reserve_ha"]) and row["eligible_ha"] > 0
    assert "no reserve model" in notes_text(results.inputs)
    assert not (tmp_path / "out/reserve").exists()


def test_the_answer_says_whether_a_restriction_moves_the_loss_or_lessens_it(tmp_path):
    maps = county()[0]
    scenarios = {
        "some": {"restricted": {"path": shapes([box(0, 0, 10, 50)]), "from": 1}},
        "all": {"restricted": {"path": shapes([box(0, 0, 40, 50)]), "from": 1, "to": 3}},
    }
    keys = project(tmp_path, maps, classes=CLASSES, cropland=1) | {"reserve": {"model": "logistic"}}
    keys["change"]["scenarios"] = scenarios
    account = gengdi.compute(keys).balance
    lost = account.totals["lost_ha"].xs(2020, level="year")
    for name in scenarios:
        effect = "move" if lost[name] == pytest.approx(lost["baseline"], rel=1e-3) else "lessen"
        assert account.assumptions[name].restrictions == {2020: effect}
    assert account.assumptions["all"].restrictions != account.assumptions["some"].restrictions
    assert not account.assumptions["baseline"].restrictions
