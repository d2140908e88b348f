"""`gengdi crops`, and its commands `prepare`, `sample` and `area`."""

from pathlib import Path
from typing import Any

from cyclopts import App

import gengdi
from gengdi.cli import console, crop_display
from gengdi.cli.flags import Argument, one_layer, parse_value, step_command
from gengdi.crops.prepare.settings import PrepareSettings
from gengdi.notes import Notes

crops = App(
    name="crops",
    help="Map crops on an image and count their areas, without a project file.",
    help_format="plaintext",
)


def _prepare(project: Any, out: Path, **running: Any) -> None:
    with console.progress_bars():
        prepared = gengdi.prepare(out=out, **running, **project["prepare"])
    crop_display.prepared(prepared)


SCENE_HELP = "The multispectral image, its band files, a Landsat MTL file or a Sentinel-2 product."
SCENE = Argument("prepare", "image", SCENE_HELP, list[str], one_layer)
crops.command(
    step_command(SCENE, [("prepare", PrepareSettings)], _prepare, Path("prepared.tif")),
    name="prepare",
    help="Calibrate, orthorectify and sharpen a raw scene.",
)


@crops.command
def sample(
    crop_map: str, /, *, size: int = 500, seed: int = 0, out: Path = Path("sample.csv")
) -> None:
    """Draw a stratified random sample of a map, to check in the field.

    Parameters
    ----------
    crop_map
        The map, or the results folder that holds it.
    size
        The number of points.
    seed
        The same seed gives the same points.
    out
        The new CSV file.
    """
    with console.progress_bars():
        table = gengdi.draw_sample(parse_value(crop_map), out, size, seed)
    if "lon_lat" in table:
        console.say(
            f"`lon` and `lat` are {table['lon_lat'][0]}, and may lie about 100 m from a GPS's. "
            "`x` and `y` are the map's own coordinates."
        )
    console.say(
        f"Wrote {size} points to {out}. Put each one's true class into the column `reference`, "
        "then give the file to `gengdi crops area` as --reference."
    )


@crops.command
def area(
    crop_map: str,
    /,
    *,
    reference: str | None = None,
    zones: str | None = None,
    official_ha: str | None = None,
    out: Path | None = None,
) -> None:
    """Count a map's areas, and adjust them by the sample that was checked in the field.

    Parameters
    ----------
    crop_map
        The map, or the results folder that holds it.
    reference
        The checked sample.
    zones
        The townships or other zones to give areas for.
    official_ha
        Official areas to compare with, as { wheat = 666.67 }.
    out
        A new CSV file for the table.
    """
    given = {"reference": reference, "zones": zones, "official_ha": official_ha}
    keys, notes = {name: parse_value(own) for name, own in given.items() if own}, Notes()
    with console.progress_bars():
        areas = gengdi.estimate_areas(parse_value(crop_map), out=out, notes=notes, **keys)
    console.notes(notes)
    crop_display.areas(areas, with_zones=bool(zones))
