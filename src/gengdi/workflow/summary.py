"""summary.json: held-out scores, baselines and settings, and what it takes to repeat a run."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gengdi.core.text import to_json
from gengdi.core.version import LIBRARIES
from gengdi.geo.grid import crs_name
from gengdi.geo.legend import Legend
from gengdi.workflow.changes import dump
from gengdi.workflow.load import FORMAT_VERSION
from gengdi.workflow.results import Results


def write_summary(path: Path, results: Results) -> None:
    inputs, project = results.inputs, results.inputs.project
    versions = {name: version(name) for name in ("gengdi", *LIBRARIES)}
    summary: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "name": project.name,
        "language": project.language,
        "area_unit": project.area_unit,
        "seed": project.seed,
        "versions": {"python": platform.python_version()} | versions,
        "inputs": inputs.as_read.hashes(),
        "notes": [note.en for note in inputs.notes],
    }
    if (land := inputs.land) and project.land:
        summary["land"] = {
            "settings": dump(project.land),
            "zones": project.zones and dump(project.zones),
            "roles": _codes(land.legend, land.legend.roles),
            "aliases": _codes(land.legend, land.legend.aliases),
            "shape": land.shape,
            "crs": crs_name(land.grid),
            "cell_size_m": land.metrics.cell_size_m if land.metrics.has_scale else None,
            "class_ha" if land.metrics.has_scale else "class_cells": {
                year: dict(zip(land.legend.labels, areas.tolist(), strict=True))
                for year, areas in land.class_areas.items()
            },
        }
    else:
        summary["zones"] = project.zones and dump(project.zones)
    for step, settings in project.steps():
        if result := results.steps.get(step.name):
            summary[step.name] = result.summary() | {"settings": dump(settings)}
    path.write_text(to_json(summary) + "\n", "utf-8")


def _codes(legend: Legend, groups: Mapping[str, tuple[int, ...]]) -> dict[str, list[int]]:
    return {name: [legend.codes[k] for k in groups[name]] for name in sorted(groups)}
