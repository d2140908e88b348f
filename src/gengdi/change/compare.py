"""Scoring a simulated map that was made anywhere."""

from typing import Any

from gengdi.change.validation.baselines import Comparison, compare_with_baselines
from gengdi.core import InputError, Notes, Problems, Quoted
from gengdi.core.validation import validate
from gengdi.land.layer_store import LayerStore
from gengdi.land.read_maps import read_land
from gengdi.land.settings import LandSettings


def compare(
    start: Any, observed: Any, simulated: Any, crs: str | None = None, notes: Notes | None = None
) -> Comparison:
    """Scores any simulated map, beside the no-change, random and nearest-class baselines.

    Cells that any of the three maps leaves out are not scored.

    Parameters
    ----------
    start, observed, simulated : path, DataArray or layer
        The map that the simulation started from, the real later map, and the simulated one.
    crs : str, optional
        The coordinate system of the maps that state none.
    notes : list, optional
        A `Notes` list that receives what was assumed about the maps.

    Returns
    -------
    Comparison
        The figure of merit and the other scores, of the simulated map and of each baseline.
    """
    notes, problems = Notes() if notes is None else notes, Problems()
    roles = ("start map", "observed map", "simulated map")
    maps = dict(enumerate([start, observed, simulated]))
    settings = validate(LandSettings, {"maps": maps, "crs": crs})
    store = LayerStore(zip(roles, settings.maps.values(), strict=True), settings, notes, problems)
    for fault in problems.found:  # A map's role is part of its title, which is plain text.
        fault.values |= {"where": Quoted(fault.values.get("where"))}
    problems.raise_any()
    opened = {n: source for n, layer in settings.maps.items() if (source := store.get(layer))}
    land = read_land(opened, settings, notes)
    if not land.cells(*land.maps.values()).any():
        raise InputError("change.nothing_to_compare")
    return compare_with_baselines(land, land.maps[0], land.maps[1], land.maps[2], seed=0)
