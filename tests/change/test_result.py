import numpy as np
import pytest
from made import NAMES, project

import gengdi


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    keys = project(tmp_path_factory.mktemp("maps"), classes=NAMES)
    keys["change"]["scenarios"] = {"many": {"runs": 2}}
    return gengdi.compute(keys).change


def test_a_table_with_nothing_to_hold_is_empty_and_has_its_columns(tmp_path, change):
    keys = project(tmp_path, classes=NAMES)
    given = {"model": "auto", "probabilities": {"built": keys["land"]["maps"][2010]}}
    bare = gengdi.compute(keys | {"change": keys["change"] | given}).change
    for table in (bare.comparison, bare.roc, bare.losses, bare.contributions):
        assert table.empty
    assert "figure_of_merit" in bare.comparison and "hit_rate" in bare.roc
    assert list(bare.losses) == list(change.losses)
    assert list(bare.contributions) == list(change.contributions)


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("map", (2021,), "no map for 2021; its years are 2020"),
        ("map", (2020, "few"), "no scenario few; the scenarios are baseline, many"),
        ("chance_of_change", (2021, "many"), "no map for 2021"),
        ("chance_of_change", (2020,), "baseline has no ensemble; set `runs`"),
        ("probability", ("lake",), "no class lake"),
    ],
)
def test_asking_for_what_was_not_simulated_says_what_was(change, method, arguments, cause):
    with pytest.raises(gengdi.InputError, match=cause):
        getattr(change, method)(*arguments)


def test_the_classes_probabilities_add_up_to_one(change):
    assert np.allclose(sum(map(change.probability, NAMES)), 1, atol=0.001)
