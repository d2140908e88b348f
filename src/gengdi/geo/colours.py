"""Colours of land classes, from Paul Tol's schemes for colour-blind readers."""

from itertools import cycle

from gengdi.geo.legend import Legend

BY_ROLE = {
    "cropland": ("#eedd88", "#ddcc55", "#f6eebb", "#ccaa33"),
    "built": ("#cc3311", "#882255", "#ee7755", "#661100"),
    "forest": ("#117733", "#44aa99", "#225522", "#77bb77"),
    "water": ("#77aadd", "#336699", "#99ddff"),
}
OTHERS = ("#999933", "#bbbbbb", "#aa4499", "#332288", "#ffaabb", "#ee8866", "#666666", "#bbcc33")


def class_colours(legend: Legend) -> list[str]:
    colours: dict[int, str] = {}
    spare: list[str] = []
    for role, shades in BY_ROLE.items():
        colours |= dict(zip(legend.roles.get(role, ()), cycle(shades)))
        spare += [] if legend.roles.get(role) else shades[:1]
    others = cycle([*OTHERS, *spare])
    return [colours.get(position) or next(others) for position in range(len(legend))]
