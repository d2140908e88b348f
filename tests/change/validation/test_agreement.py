from dataclasses import asdict

import numpy as np
import pytest
from made import county, project, raster
from sklearn.metrics import cohen_kappa_score

import gengdi
from gengdi.change.validation.baselines import compare_with_baselines


def compare(folder, *maps):
    return gengdi.compare(
        *(
            raster(folder / f"{i}.tif", np.uint8(classes), nodata=9)
            for i, classes in enumerate(maps)
        )
    )


def test_a_case_worked_by_hand(tmp_path):
    # Two hits, a miss, a wrong hit, two false alarms, four that stay, and one not scored.
    start = np.array([[1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 1]])
    observed = np.array([[2, 2, 2, 3, 1, 1, 1, 2, 2, 3, 9]])
    simulated = np.array([[2, 2, 1, 2, 3, 3, 1, 2, 2, 3, 2]])
    scores = compare(tmp_path, start, observed, simulated)
    assert asdict(scores.simulated) == pytest.approx(
        {
            "figure_of_merit": 2 / 6,
            "hit_cells": 2,
            "miss_cells": 1,
            "wrong_hit_cells": 1,
            "false_alarm_cells": 2,
            "quantity_disagreement": 0.1,
            "allocation_disagreement": 0.3,
            "kappa": cohen_kappa_score(observed[0, :10], simulated[0, :10]),
            "overall_accuracy": 0.6,
            "cells": 10,
        }
    )
    assert (scores.no_change.figure_of_merit, scores.no_change.miss_cells) == (0, 4)
    # Of 7 cells of class 1, 3 go to class 2 and 2 to class 3; 3 and 1 really did.
    assert scores.random.hit_cells == pytest.approx(3 * 3 / 7 + 1 * 2 / 7)


def test_the_nearest_class_map_is_perfect_where_a_class_grows_at_its_edge(tmp_path):
    columns = np.indices((20, 30))[1]
    start, observed = (np.where(columns < edge, 2, 1) for edge in (5, 9))
    scores = compare(tmp_path, start, observed, np.where(columns >= 26, 2, start))
    assert (scores.simulated.figure_of_merit, scores.nearest_class.figure_of_merit) == (0, 1)
    assert not scores.beats_baselines


def test_a_perfect_map_and_one_without_change(tmp_path):
    start, observed = county(dates=2)[0].values()
    assert compare(tmp_path, start, observed, observed).simulated.figure_of_merit == 1
    unchanged = compare(tmp_path, start, observed, start)
    assert unchanged.simulated == unchanged.no_change


def test_naive_maps_get_each_parts_totals_too(tmp_path):
    start, observed = np.ones((2, 10, 10), np.uint8)
    observed[:5] = 2
    land = gengdi.check(project(tmp_path, {2000: start, 2005: observed})).land
    maps = land.maps[2000], land.last, land.last
    assert compare_with_baselines(land, *maps, 0).random.hit_cells == 25
    assert (
        compare_with_baselines(land, *maps, 0, [observed == 1, observed == 2]).random.hit_cells
        == 50
    )
