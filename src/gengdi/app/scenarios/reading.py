"""The jobs that read the land and the scenarios' layers, again only when those change."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from gengdi.app.checking import input_stamps
from gengdi.app.jobs import Job
from gengdi.app.workbench import Workbench
from gengdi.land.settings import BASELINE
from gengdi.workflow.planning.drawings import RULE_KEYS
from gengdi.workflow.planning.ground import (
    GROUND_KEYS,
    Footprint,
    Ground,
    read_footprint,
    read_ground,
)

Wanted = dict[str, tuple[dict[str, Any], bool]]
"""By its stamp, a layer's keys and whether it is a driver."""


@dataclass
class PageState:
    """The page's choices and the layers read so far, which are kept across a reload."""

    scenario: str = BASELINE
    tab: str = "amounts"
    unit: str = ""
    ground_stamp: str = ""
    footprints: dict[str, Footprint] = field(default_factory=dict)


_states: WeakKeyDictionary[Workbench, PageState] = WeakKeyDictionary()


def state_of(bench: Workbench) -> PageState:
    return _states.setdefault(bench, PageState())


def _stamp(bench: Workbench, keys: dict[str, Any], *more: Any) -> str:
    """Changes with the keys, and with any file that they name."""
    parts = bench.folder, keys, input_stamps(keys, bench.folder), more
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def ground_job(bench: Workbench) -> Job:
    keys, state = bench.file.keys, state_of(bench)
    stamp = _stamp(
        bench, {key: keys[key] for key in GROUND_KEYS if key in keys}, bench.run_language
    )
    job = bench.jobs.get("scenario_ground")
    is_good = job and (job.is_running or (job.result and job.result.picture.exists()))
    if job and is_good and stamp == state.ground_stamp:
        return job
    state.ground_stamp, state.footprints = stamp, {}
    for old in (folder := bench.scratch / "scenarios").glob("*.tif"):
        with suppress(OSError):
            old.unlink()
    arguments = keys, bench.file.path, bench.run_language, folder / f"{stamp}.tif"
    return bench.start("scenario_ground", read_ground, *arguments)


def wanted_layer(bench: Workbench, entry: dict[str, Any], is_driver: bool) -> Wanted:
    keys = {key: value for key, value in entry.items() if key not in RULE_KEYS}
    named = {"change": {"planned" if is_driver else "restricted": keys}}
    return {_stamp(bench, named, state_of(bench).ground_stamp): (keys, is_driver)}


def _read_all(wanted: Wanted, path: Path, ground: Ground) -> dict[str, Footprint]:
    return {
        stamp: read_footprint(*layer, path, ground, ground.picture.with_stem(stamp))
        for stamp, layer in wanted.items()
    }


async def read_footprints(bench: Workbench, ground: Ground, wanted: Wanted) -> None:
    """Reads the layers whose footprints the page's state does not hold yet."""
    known = state_of(bench).footprints
    while missing := {stamp: layer for stamp, layer in wanted.items() if stamp not in known}:
        if (job := bench.jobs.get("scenario_layers")) and job.is_running:
            await job.finished()
            known |= job.result or {}
            continue
        job = bench.start("scenario_layers", _read_all, missing, bench.file.path, ground)
        await job.finished()
        known |= job.result or dict.fromkeys(missing, Footprint(problems=tuple(job.problems)))
