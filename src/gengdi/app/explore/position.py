"""Where the user is on the page. It outlasts a reload, and a visit to another page."""

from dataclasses import dataclass

from gengdi.app.explore.stored import Outlook


@dataclass
class Position:
    outlook: Outlook | None = None
    kind: str = ""
    """Of the layer, or of the one to the left of the swipe."""
    right: str | None = None
    """The key of the layer to the right of the swipe, if there is one."""
    opacity: float = 1
    view: tuple[float, ...] = ()
    """The map's centre and zoom."""
    plane: tuple[float, ...] = ()
    """The corners of the plane that `view` lies on, as a later run may have other maps."""
    tab: str = ""
    zone_table: int = 0
    zone: str | None = None
