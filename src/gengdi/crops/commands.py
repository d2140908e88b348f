"""`gengdi crops prepare`, `sample` and `area`."""

from pathlib import Path
from typing import Any

from gengdi.core import Message, Notes, sentences
from gengdi.core.commands import Argument, FileCommand, Tools, one_layer, parse_value
from gengdi.crops.prepare.settings import PrepareSettings
from gengdi.report.blocks import Block, Paragraph, Table
from gengdi.report.terminal import note_blocks

SCENE_HELP = "The multispectral image, its band files, a Landsat MTL file or a Sentinel-2 product."


def prepare(**keys: Any) -> list[Block]:
    from gengdi.crops.prepare.pipeline import prepare

    prepared = prepare(**keys)
    blocks, grid = note_blocks(prepared.notes), prepared.grid
    if shift := prepared.shift:
        rms = {"before": shift.rms_before, "after": shift.rms_after}
        residuals = Message("crops.prepare.shift", points=shift.points, **rms)
        left_out = Message("crops.prepare.shift_left_out", residual=shift.rms_left_out)
        blocks.append(Paragraph(sentences(residuals, left_out if shift.points > 1 else None)))
    if prepared.quality:
        header = Message("crops.prepare.reduced"), "ERGAS", Message("crops.prepare.spectral_angle")
        rows = [
            [name, f"{ergas:.3f}", f"{angle:.2f}°"]
            for name, (ergas, angle) in prepared.quality.items()
        ]
        blocks.append(Table(header, rows))
    wrote = Message("crops.prepare.wrote", path=prepared.path, rows=grid.height, columns=grid.width)
    return [*blocks, Paragraph(wrote)]


def sample(
    crop_map: str, /, *, size: int = 500, seed: int = 0, out: Path = Path("sample.csv")
) -> list[Block]:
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
    from gengdi.crops.areas.field_check import draw_sample

    table = draw_sample(parse_value(crop_map), out, size, seed)
    texts = [Message("crops.old_datum", datum=table["lon_lat"][0])] if "lon_lat" in table else []
    return [*map(Paragraph, texts), Paragraph(Message("crops.wrote_sample", count=size, path=out))]


def area(
    crop_map: str,
    /,
    *,
    reference: str | None = None,
    zones: str | None = None,
    official_ha: str | None = None,
    out: Path | None = None,
) -> list[Block]:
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
    from gengdi.crops.areas.field_check import estimate_areas
    from gengdi.crops.report import area_blocks

    given = {"reference": reference, "zones": zones, "official_ha": official_ha}
    keys, notes = {name: parse_value(text) for name, text in given.items() if text}, Notes()
    areas = estimate_areas(parse_value(crop_map), out=out, notes=notes, **keys)
    return [*note_blocks(notes), *area_blocks(areas, with_zones=bool(zones))]


TOOLS: Tools = {
    "crops prepare": FileCommand(
        "Calibrate, orthorectify and sharpen a raw scene.",
        Argument("prepare", "image", SCENE_HELP, list[str], one_layer),
        PrepareSettings,
        Path("prepared.tif"),
        prepare,
    ),
    "crops sample": sample,
    "crops area": area,
}
