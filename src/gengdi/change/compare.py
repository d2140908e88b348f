"""Scoring a simulated map that was made anywhere."""

from typing import Any

from gengdi.change.validation.baselines import Comparison, compare_with_baselines
from gengdi.core.errors import InputError, Problems
from gengdi.core.notes import Notes
from gengdi.core.validation import validate
from gengdi.land.layer_store import LayerStore
from gengdi.land.read_maps import read_land
from gengdi.land.settings import LandSettings


def compare(
    start: Any, observed: Any, simulated: Any, crs: str | None = None, notes: Notes | None = None
) -> Comparison:
    """A simulated map's scores, beside those of the no-change, random and nearest-class maps.

    Each map is given as in `land.maps`. Cells that any of them leaves out are not scored.
    """
    notes, problems = Notes() if notes is None else notes, Problems()
    roles = ("start map", "observed map", "simulated map")
    settings = validate(
        LandSettings, {"maps": dict(enumerate([start, observed, simulated])), "crs": crs}
    )
    store = LayerStore(zip(roles, settings.maps.values(), strict=True), settings, notes, problems)
    problems.raise_any()
    opened = {number: own for number, layer in settings.maps.items() if (own := store.get(layer))}
    land = read_land(opened, settings, notes)
    if not land.cells(*land.maps.values()).any():
        raise InputError("the three maps have no mapped cell in common")
    return compare_with_baselines(land, land.maps[0], land.maps[1], land.maps[2], seed=0)
