"""What the commands print about images and crops."""

from __future__ import annotations

from math import isfinite
from typing import TYPE_CHECKING

from gengdi.cli.console import notes, say, table
from gengdi.errors import listing

if TYPE_CHECKING:
    import pandas as pd

    from gengdi.crops.areas import Areas
    from gengdi.crops.census import Census, CropPlan
    from gengdi.workflow.prepare import Prepared


def plan(own: CropPlan) -> None:
    from gengdi.crops.census import Learning
    from gengdi.geo.grid import crs_name

    image, model = own.image, own.model
    say(
        f"Crops: {image.name}, {image.shape[0]:,} x {image.shape[1]:,} pixels of "
        f"{listing(image.bands)}, {crs_name(image.grid) or 'no CRS'}, with {model.name}"
    )
    if isinstance(model, Learning):
        parts = model.examples.parts
        table(
            ["labelled pixels", *(f"to {role.name.lower()}" for role in parts)],
            (
                [model.legend.title(k), *(f"{(part == k).sum():,}" for part in parts.values())]
                for k in range(len(model.legend))
            ),
        )


def _area_table(rows: pd.DataFrame) -> None:
    rows = rows.dropna(axis=1, how="all")
    forms = {name: ",.1f" for name in rows if name.endswith("_ha")}
    forms |= {"pixels": ",", "relative_difference": "+.1%"}
    table(
        list(rows),
        (
            [format(own, forms.get(name, "")) if own == own else "" for name, own in row.items()]
            for row in rows.to_dict("records")
        ),
    )


def areas(found: Areas, with_zones: bool = False) -> None:
    _area_table(found.by_class)
    if with_zones:
        _area_table(found.by_zone)
    if (unmapped := found.unmapped).share:
        size = (
            f"{unmapped.area_ha:,.1f} ha"
            if isfinite(unmapped.area_ha)
            else f"{unmapped.pixels:,} pixels"
        )
        say(f"Not mapped, and in none of these areas: {size} ({unmapped.share:.1%}).")
    if found.checked:
        say(f"Accuracy on {found.points} field points: {found.checked.overall_accuracy:.3f}.")
    if not found.adjusted:
        say("Counted areas carry the map's errors. `gengdi crops sample` leads to adjusted ones.")


def census(found: Census) -> None:
    if found.curve and found.curve.resumed_step:
        say(f"note: The training went on from step {found.curve.resumed_step:,} of an earlier run.")
    if test := found.test:
        beside = (
            f"{k.replace('_', ' ')} {v.overall_accuracy:.3f}" for k, v in test.baselines.items()
        )
        say(
            f"crops: overall accuracy {test.scores.overall_accuracy:.3f} "
            f"({listing([f'held-out {test.held_out}', *beside])}), with {found.mapper.name}."
            + " It does NOT beat the baselines."
            * (not test.beats_baselines)
        )
    areas(found.areas)


def prepared(found: Prepared) -> None:
    notes(found.notes)
    if shift := found.shift:
        say(
            f"Control points: {shift.points}, missed by {shift.rms_before:.2f} pixels before the "
            f"shift and {shift.rms_after:.2f} after"
            + f" ({shift.rms_left_out:.2f} when each is left out)" * (shift.points > 1)
            + "."
        )
    if found.quality:
        table(
            ["at reduced resolution", "ERGAS", "spectral angle"],
            ([name, f"{own[0]:.3f}", f"{own[1]:.2f}°"] for name, own in found.quality.items()),
        )
    say(f"Wrote {found.path}: {found.grid.height:,} x {found.grid.width:,} pixels.")
