"""The crops step's rasters and polygons, written a tile at a time."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from gengdi.crops.models import MODELS
from gengdi.crops.plan import CropPlan, Learning
from gengdi.crops.result import CropResult
from gengdi.crops.training.holdout import Role
from gengdi.geo.io.stream import Layout, write_patches, write_tiles
from gengdi.geo.io.tables.write import write_csv
from gengdi.geo.io.write import class_key, with_codes
from gengdi.geo.legend import NO_CLASS
from gengdi.learn.confusion import Confusion
from gengdi.step import Writer


def write_map(path: Path, result: CropResult) -> None:
    legend, cells = result.mapper.legend, result.rasters.classes
    table, nodata = with_codes(np.arange(NO_CLASS + 1).astype(np.uint8), legend)
    colours, names = class_key(legend)
    layout = Layout(table.dtype, nodata, ["class"], colours=colours, names=names)
    write_tiles(path, lambda tile: table[cells[tile.window]], result.classes.grid, layout)


def write_confidence(path: Path, result: CropResult) -> None:
    cells, layout = result.rasters.confidence, Layout(np.uint8, NO_CLASS, ["confidence (%)"])
    write_tiles(path, lambda tile: cells[tile.window], result.classes.grid, layout)


def write_fields(path: Path, result: CropResult) -> None:
    found, legend = result.classes, result.mapper.legend

    def describe(classes: NDArray[np.intp], shapes: NDArray[Any]) -> pd.DataFrame:
        columns, rows = shapely.get_coordinates(shapely.centroid(shapes)).T
        hectares = shapely.area(shapes) * found.metrics.area_ha_at(rows, columns)
        names = pd.array(np.take(legend.names, classes), "string")
        size = hectares if found.metrics.has_scale else hectares * np.nan
        return pd.DataFrame(
            {"class": np.take(legend.codes, classes), "name": names, "area_ha": size}
        )

    write_patches(path, found.cells, found.grid, result.plan.outlined, describe)


def crop_outputs(plan: CropPlan) -> dict[str, Writer[CropResult]]:
    files: dict[str, Writer[CropResult]] = {
        "map.tif": write_map,
        "confidence.tif": write_confidence,
        "areas.csv": lambda path, result: write_csv(path, result.areas.by_class),
        "zones.csv": lambda path, result: write_csv(path, result.areas.by_zone),
    }
    learning = plan.model if isinstance(plan.model, Learning) else None
    if plan.test or (learning and learning.examples.has(Role.TEST)):
        files["scores.csv"] = lambda path, result: write_csv(path, result.scores)
    if learning and learning.module in MODELS:
        files["model.npz"] = lambda path, result: result.mapper.save(path)
    return files | ({"fields.gpkg": write_fields} if plan.outlined else {})


def _confusion(own: Confusion) -> dict[str, Any]:
    whole = {name: getattr(own, name) for name in ("overall_accuracy", "kappa", "mean_f1")}
    return whole | {
        name: getattr(own, name).tolist() for name in ("precision", "recall", "f1", "matrix")
    }


def summary(crops: CropResult) -> dict[str, Any]:
    mapper, test, curve, areas = crops.mapper, crops.test, crops.curve, crops.areas
    return {
        "model": mapper.name,
        "channels": mapper.channels.names,
        "classes": dict(zip(mapper.legend.codes, mapper.legend.names, strict=True)),
        "validation": test
        and {
            "held_out": test.held_out,
            "scores": _confusion(test.scores),
            "baselines": {name: _confusion(own) for name, own in test.baselines.items()},
            "beats_baselines": test.beats_baselines,
        },
        "training": curve and asdict(curve) | {"points": [own._asdict() for own in curve.points]},
        "reference": areas.checked
        and {"points": areas.points, "probability_sample": areas.adjusted}
        | _confusion(areas.checked),
        "areas": areas.by_class.to_dict("records"),
        "unmapped": {"area_ha": areas.unmapped.area_ha} | asdict(areas.unmapped),
    }
