"""What the commands print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gengdi.cli import change_display, crop_display
from gengdi.cli.console import notes, say, table
from gengdi.errors import listing

if TYPE_CHECKING:
    import pandas as pd

    from gengdi.balance.result import Account
    from gengdi.geo.land import Land
    from gengdi.geo.zones import Zones
    from gengdi.soil.survey import SoilPlan
    from gengdi.workflow.inputs import Inputs
    from gengdi.workflow.steps import Results


def inputs(checked: Inputs) -> None:
    if checked.land and checked.zones:
        _land(checked, checked.land, checked.zones)
    if checked.crops:
        crop_display.plan(checked.crops)
    for plan in checked.soils.values():
        _soil(plan)
    _remarks(checked)
    say("No problems found.")


def _soil(plan: SoilPlan) -> None:
    from gengdi.geo.grid import crs_name

    values, area = plan.training.values, plan.area
    say(
        f"Soil: {len(values):,} samples of {plan.title}, from {values.min():g} to "
        f"{values.max():g}, with {plan.method.name}"
    )
    kinds = zip(plan.covariate_names, plan.training.categorical, strict=True)
    say(f"Covariates: {listing([n + ' (categories)' * c for n, c in kinds], 30) or 'none'}")
    if plan.covariates is not None:
        say(
            f"Soil map: {area.grid.height} x {area.grid.width} cells of "
            f"{area.ground.cell_size_m[0]:.1f} m, {crs_name(area.grid) or 'no CRS'}"
        )


def _land(checked: Inputs, land: Land, zones: Zones) -> None:
    from gengdi.geo.grid import crs_name

    legend = land.legend
    width_m, height_m = land.ground.cell_size_m
    sized = land.ground.has_scale
    size = f" of {width_m:.1f} x {height_m:.1f} m" if sized else ""
    say(f"Grid: {land.shape[0]} x {land.shape[1]} cells{size}, {crs_name(land.grid) or 'no CRS'}")
    years = land.years if len(land.years) < 6 else land.years[:1] + land.years[-4:]
    status = dict.fromkeys(legend.roles.get("reclaimable", ()), "open")
    if openings := checked.screen and checked.screen.openings:
        status = dict.fromkeys(openings.everywhere, "open")
        status |= dict.fromkeys(openings.where_recoverable, "closed unless recoverable")
    table(
        ["class", "role", "reserve", *(f"{year} ({'ha' if sized else 'cells'})" for year in years)],
        (
            [
                legend.title(k),
                " ".join(role for role, classes in legend.roles.items() if k in classes),
                status.get(k, "closed"),
                *(f"{checked.class_areas[year][k]:,.0f}" for year in years),
            ]
            for k in range(len(legend))
        ),
    )
    say(f"Mapped cells in {land.years[-1]}: {land.mapped.sum():,}")
    drivers = [d.name + " (categories)" * d.categorical for d in land.drivers]
    say(f"Drivers: {listing(drivers, 30) or 'none'}")
    say(f"Zones: {listing(zones.names)}")
    if checked.reserve:
        subject = checked.reserve.subject
        declared = [own.name + " (categories)" * own.categorical for own in subject.declared]
        say(f"Reserve: {subject.units.mapped.sum():,} cells ({subject.units.kind})")
        say(f"Indicators: {listing(declared, 40) or 'only those of the land maps and drivers'}")
    for scenario in checked.scenarios:
        say(
            f"Scenario {scenario.name}: {listing(scenario.settings.years)}, "
            f"with {scenario.model_name}"
        )
    if terms := checked.terms:
        for key, values in terms.per_zone.items():
            each = (f"{zone} {own:,g}" for zone, own in zip(zones.names, values, strict=True))
            say(f"{key}: {listing(each).replace(' nan', ' none')}")
        _left_out(terms.left_out(land))


def _remarks(checked: Inputs) -> None:
    notes(checked.notes)
    if checked.screen and checked.screen.not_applied:
        say(f"note: Reserve rules with no data to apply: {listing(checked.screen.not_applied)}.")


def _balance(account: Account) -> None:
    from gengdi.balance.closing import SIDES, limit_column

    totals = account.totals
    keys = ["lost_ha", "lost_to_built_ha", "gained_ha", "credited_ha", "net_ha", "reserve_ha"]
    keys += [kind.column("gap") for kind in account.kinds]

    def figure(row: pd.Series, key: str) -> str:
        value, lower, upper = (
            f"{row[name]:,.0f}" for name in (key, *(limit_column(key, side) for side in SIDES))
        )
        return "" if value == "nan" else f"{value} ({lower} to {upper})"

    for year in sorted(set(totals.index.get_level_values("year"))):
        rows = totals.xs(year, level="year")
        lines = [["cropland_ha", *(f"{area:,.0f}" for area in rows["cropland_ha"])]]
        lines += [
            [key, *(figure(row, key) for _, row in rows.iterrows())] for key in keys if key in rows
        ]
        lines.append(["verdict", *rows["verdict"].fillna("none")])
        lines.append(["sites", *(f"{count:,.0f}" for count in rows["sites"])])
        table([f"{year}, with 90% limits", *rows.index], lines)
    if test := account.backtest:
        start, end = test.years
        for part, name in (("lost", "loss"), ("net", "net change")):
            say(
                f"backtest, {start} to {end}: {name} {test.total_ha('forecast', part):,.0f} ha for "
                f"an observed {test.total_ha('observed', part):,.0f}. Over the zones it is off by "
                f"{test.error_ha('forecast', part):,.0f} ha (zone rule "
                f"{test.error_ha('naive', part):,.0f}, no change "
                f"{test.error_ha('no_change', part):,.0f})."
            )
    else:
        say("The amounts cannot be backtested on this project; the report says why.")
    _left_out(account.left_out)


def _left_out(names: list[str]) -> None:
    if names:
        say(f"Left out of the account, for lack of input: {listing(names).replace('_', ' ')}.")


def results(found: Results) -> None:
    _remarks(found.inputs)
    if found.change:
        change_display.forecast(found.change)
    if (reserve := found.reserve) and not reserve.tests:
        say(f"reserve: by {reserve.model}, which gengdi cannot test on these maps.")
    elif reserve:
        held_out = "next period" if reserve.next_period else "held-out blocks"
        inflow = reserve.strictest_test
        say(
            f"reserve: average precision {inflow.average_precision:.3f} ({held_out}; beside "
            f"cropland {inflow.edge_average_precision:.3f}, random "
            f"{inflow.random_average_precision:.3f}), with {reserve.model}. "
            f"Expected inflow {reserve.total_expected_ha:,.0f} ha in {reserve.level.years} years."
            + " It does NOT beat the naive rankings."
            * (not inflow.beats_baselines)
        )
        if reserve.settings.repeats or reserve.settings.compare:
            scores = reserve.scores[["model", "test", "average_precision", "f1"]]
            table(
                ["model", "test", "average precision", "F1"],
                (
                    [model, test, *(f"{own:.3f}".replace("nan", "") for own in rest)]
                    for model, test, *rest in scores.itertuples(index=False)
                ),
            )
    if found.crops:
        crop_display.census(found.crops)
    for name, soil in found.soils.items():
        step = f"soil/{name}" if len(found.soils) > 1 else "soil"
        folds, blocks = soil.folds, soil.blocks
        say(
            f"{step}: RMSE {folds.scores.rmse:.4g} on held-out folds (kriging "
            f"{folds.baselines['kriging'].rmse:.4g}, mean {folds.baselines['mean'].rmse:.4g}) and "
            f"{blocks.scores.rmse:.4g} on blocks, with {soil.plan.method.name}. The 90% limits "
            f"hold {folds.coverage:.0%}." + " It does NOT beat the mean." * (not folds.beats_mean)
        )
    if found.balance:
        _balance(found.balance)
    if found.reused:
        say(f"Unchanged, and kept from the last run: {listing(found.reused, 30)}.")
    for path in found.set_aside:
        say(f"An earlier result had been edited, and is kept as {path}")
    if found.folder:
        say(f"Report: {found.folder / 'report.html'}")
