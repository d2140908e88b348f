"""The default demand, on synthetic histories whose true trend is known."""

import numpy as np
import pandas as pd
import pytest
from made import NAMES, noise, notes_text, parcels, project, refusal

import gengdi

SHAPE = 100, 100
FIRST = np.where(noise(SHAPE, 4, 0) > 0.5, 2, 1).astype(np.uint8)
TO_BUILD = np.argsort(-np.where(FIRST == 1, noise(SHAPE, 3, 1), -9), axis=None)
YEARLY_LOSS = 20


def steady(years, flicker=0):
    """Cropland is built on at a fixed pace. `flicker` of it and of the grass swap on each map."""
    maps = {}
    for year in years:
        maps[year] = FIRST.copy()
        swapped = np.random.default_rng(year).random(SHAPE) < flicker
        maps[year][swapped] = 3 - FIRST[swapped]
        maps[year].flat[TO_BUILD[: 100 + YEARLY_LOSS * (year - 2000)]] = 3
    return maps


def flows(folder, maps, year=2030, **change):
    keys = project(folder, maps, classes=NAMES, cropland=1)
    keys["change"] |= {"years": year} | change
    return gengdi.check(keys).change.scenarios[0].flows[year]


def net(flows, position=0):
    return flows[:, position].sum() - flows[position].sum()


@pytest.mark.parametrize("step", [1, 2, 5, 10, 20])
def test_a_steady_loss_goes_on_however_the_maps_are_spaced(tmp_path, step):
    moved = flows(tmp_path, steady(range(2000, 2021, step)))
    assert moved[0, 2] == pytest.approx(10 * YEARLY_LOSS, rel=0.07)
    assert moved.sum() - np.trace(moved) == moved[0, 2]


@pytest.mark.parametrize(
    ("step", "noisy"),
    [(1, 2019), (1, 2020), (1, 2010), (1, 2000), (5, 2020), (5, 2015), (10, 2010)],
)
def test_one_noisy_map_neither_sets_nor_reverses_the_forecast(tmp_path, step, noisy):
    maps = steady(range(2000, 2021, step))
    clean = net(flows(tmp_path, maps))
    wrong = np.random.default_rng(0).choice(np.flatnonzero(maps[2020] == 1), 300, replace=False)
    maps[noisy].flat[wrong] = 2
    assert net(flows(tmp_path, maps)) == pytest.approx(clean, rel=0.1)


@pytest.mark.parametrize("year", [2020, 2025])
@pytest.mark.parametrize("noisy", [2000, 2005, 2010, 2015])
def test_among_four_maps_any_one_may_be_noisy_and_is_named(tmp_path, noisy, year):
    maps = steady(range(2000, 2016, 5))
    clean = flows(tmp_path, maps, year)[0, 2]
    wrong = np.random.default_rng(0).choice(np.flatnonzero(maps[2015] == 1), 300, replace=False)
    maps[noisy].flat[wrong] = 3
    assert net(flows(tmp_path, maps, year), 2) == pytest.approx(clean, rel=0.1)
    assert f"The map of {noisy} breaks" in notes_text(gengdi.check(project(tmp_path, maps)))


def test_the_markov_chain_is_thrown_by_the_same_map(tmp_path):
    maps = steady((2000, 2010, 2020))
    maps[2010].flat[np.flatnonzero(maps[2020] == 1)[:300]] = 2
    assert net(flows(tmp_path, maps)) < 0 < net(flows(tmp_path, maps, demand="markov"))


def test_flicker_on_every_map_hides_no_trend_and_does_not_add_up(tmp_path):
    maps = steady(range(2000, 2021, 2), flicker=0.03)
    moved = flows(tmp_path, maps)
    assert net(moved, 2) == pytest.approx(10 * YEARLY_LOSS, rel=0.15)
    exchanged = ((maps[2010] == 1) & (maps[2020] == 2)).sum()
    assert moved[0, 1] == pytest.approx(exchanged, rel=0.25)


def test_a_trend_that_repeats_shows_through_the_flicker_of_its_own_classes(tmp_path):
    maps = steady(range(2000, 2021))
    for year, classes in maps.items():
        swapped = (np.random.default_rng(year).random(SHAPE) < 0.03) & (classes != 2)
        classes[swapped] = 4 - classes[swapped]
    assert net(flows(tmp_path, maps), 2) == pytest.approx(10 * YEARLY_LOSS, rel=0.25)


def test_barring_one_side_of_an_exchange_makes_no_growth(tmp_path):
    maps = steady((2010, 2020), flicker=0.05)
    free, barred = (flows(tmp_path, maps, allowed=rule) for rule in ({}, {"grass": []}))
    assert free[0, 1] > 200
    assert abs(net(barred, 1) - max(net(free, 1), 0)) <= 3


def surveys(*digits):
    """Cropland is built on steadily, and the third survey also calls a tenth of it grass."""
    codes = {3: {1: "011", 2: "043", 3: "203"}, 4: {1: "0101", 2: "0404", 3: "0702"}}
    maps = {}
    for number, kind in enumerate(digits):
        classes = np.ones((10, 20), int)
        classes.flat[: 10 + 10 * number] = 3
        classes.flat[170 if kind == 4 else 190 :] = 2
        maps[2010 + 5 * number] = parcels(classes, codes[kind])
    return {"land": {"maps": maps, "resolution": 100}, "change": {"years": 2010 + 5 * len(digits)}}


@pytest.mark.parametrize("digits", [(3, 3, 4), (3, 4, 4)])
def test_a_period_between_two_surveys_is_no_trend(digits):
    inputs = gengdi.check(surveys(*digits))
    (moved,) = inputs.change.scenarios[0].flows.values()
    cropland, built = (inputs.land.legend.roles[role][0] for role in ("cropland", "built"))
    assert 7 <= moved[cropland, built] == moved.sum() - np.trace(moved) <= 10
    assert "definitions changed" in notes_text(inputs)


def test_if_it_is_the_only_period_the_demand_must_be_given():
    keys = surveys(3, 4)
    assert "Give a `demand` table" in refusal(keys)
    keys["change"]["demand"] = pd.DataFrame({"year": [2020], "0101": 140, "0404": 30, "20": 30})
    assert gengdi.check(keys).change.scenarios[0].flows[2020].sum(axis=0).tolist() == [30, 140, 30]
