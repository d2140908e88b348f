"""What all steps read alike: the layers, the land maps and the zones."""

from collections.abc import Iterable
from pathlib import Path

from gengdi.core.errors import Problems
from gengdi.core.notes import Notes
from gengdi.geo.io.tables.points import PointTable
from gengdi.geo.settings import Layer
from gengdi.geo.zones import Zones
from gengdi.land.exchange import Exchange
from gengdi.land.layer_store import LayerStore
from gengdi.land.maps import Land
from gengdi.land.region import LandNeeds, RegionInputs
from gengdi.land.settings import CommonSettings


class Reader:
    """Faults go to `problems`, and what could not be read is None."""

    store: LayerStore
    """This and the next two are known after `open`."""
    land: Land | None = None
    zones: Zones | None = None
    """On the land maps' grid."""

    def __init__(self, project: CommonSettings, problems: Problems | None = None) -> None:
        self.project, self.problems = project, problems or Problems()
        self.notes, self.exchange, self.needs = Notes(), Exchange(), LandNeeds()
        self.files: list[Path] = []
        """The inputs, for the summary's hashes and so that no result replaces one."""
        self.points: PointTable | None = None
        """Without land maps, these lend their coordinate system to layers that state none."""

    def open(self, named_layers: Iterable[tuple[str, Layer]] = ()) -> None:
        project, notes, problems = self.project, self.notes, self.problems
        region = project.land and RegionInputs(project, project.land, self.needs, notes, problems)
        layers = [*(region.named_layers() if region else ()), *named_layers]
        self.store = LayerStore(layers, project.land or self.points, notes, problems)
        self.files[:0] = self.store.files
        if region:
            self.land, self.zones = region.read(self.store) or (None, None)
