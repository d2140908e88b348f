"""Which cell may become which class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengdi.core import InputError
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.tally import crosstab, tally
from gengdi.runtime.tiles import Tile, fill_tiles

NO_GROUP = 65_535


@dataclass(frozen=True)
class Ban:
    area: Mask
    transitions: Mask
    """True for each source (row) and target (column) that is banned in the area."""


@dataclass(frozen=True)
class Permissions:
    """Cells in groups: those of one class that lie under the same bans."""

    group: NDArray[Any]
    """Per cell. Where there is no class it is NO_GROUP, or the largest value of a wider type."""
    source: NDArray[np.intp]
    """Per group, its class."""
    cells: NDArray[np.int64]
    """Per group, its size."""
    permitted: Mask
    """Per group and class. A cell may always stay as it is."""

    @classmethod
    def of(cls, start: NDArray[np.uint8], allowed: Mask, bans: Sequence[Ban] = ()) -> "Permissions":
        source, permitted = np.arange(len(allowed)), allowed.copy()
        group = np.where(start < len(source), start, np.uint16(NO_GROUP))
        for ban in bans:
            affected = (permitted & ban.transitions[source]).any(axis=1)
            affected &= crosstab([group, ban.area], [len(source), 2])[:, 1] > 0
            split = np.flatnonzero(affected)
            if len(source) + len(split) >= NO_GROUP:
                raise InputError("land.flows.too_many_areas")
            table = np.arange(NO_GROUP + 1).astype(np.uint16)
            table[split] = len(source) + np.arange(len(split))
            group[ban.area] = table[group[ban.area]]
            permitted = np.vstack([permitted, permitted[split] & ~ban.transitions[source[split]]])
            source = np.append(source, source[split])
        permitted[np.arange(len(source)), source] = True
        return cls(group, source, crosstab([group], [len(source)]), permitted)

    @property
    def classes(self) -> int:
        return self.permitted.shape[1]

    @property
    def moves(self) -> Mask:
        """Per group, the other classes that it may become."""
        return self.permitted & (self.source[:, None] != np.arange(self.classes))

    @property
    def no_group(self) -> int:
        return np.iinfo(self.group.dtype).max

    def by_source(self, per_group: NDArray[Any]) -> NDArray[Any]:
        totals = np.zeros((self.classes, *per_group.shape[1:]), np.result_type(per_group, 1))
        np.add.at(totals, self.source, per_group)
        return totals

    def _keys(self, zone_index: NDArray[np.uint16], zones: int, tile: Tile) -> list[NDArray[Any]]:
        at = tile.window
        return [np.minimum(zone_index[at], zones), np.minimum(self.group[at], len(self.source))]

    def cells_by_zone(self, zone_index: NDArray[np.uint16], zones: int) -> NDArray[np.int64]:
        """Per zone and group. The land outside all zones counts as one more."""
        sizes = [zones + 1, len(self.source)]
        return tally(partial(self._keys, zone_index, zones), sizes, self.group.shape)

    def convertible(self, cells: NDArray[np.number], inside: Mask) -> Floats:
        """Per zone, the most that some classes can lose, and gain. `cells` is by zone and group."""
        sides = inside, ~inside
        can_convert = (side[self.source] & self.permitted[:, ~side].any(axis=1) for side in sides)
        return np.array([cells @ groups for groups in can_convert], float)

    def split(
        self, zone_index: NDArray[np.uint16], zones: int
    ) -> tuple["Permissions", NDArray[np.intp], NDArray[np.intp]]:
        """Splits each group by zone. Also returns each new group's zone and parent group."""
        groups, shape = len(self.source), self.group.shape
        cells = self.cells_by_zone(zone_index, zones)
        zone, parent = np.nonzero(cells)
        dtype = np.uint16 if len(zone) < NO_GROUP else np.uint32
        numbers = np.full((zones + 1, groups + 1), np.iinfo(dtype).max, dtype)
        numbers[zone, parent] = np.arange(len(zone))

        def renumber(tile: Tile) -> NDArray[Any]:
            in_zone, in_group = self._keys(zone_index, zones, tile)
            return numbers.take(in_zone.astype(np.intp) * (groups + 1) + in_group)

        group = fill_tiles(np.empty(shape, dtype), renumber)
        split = Permissions(group, self.source[parent], cells[zone, parent], self.permitted[parent])
        return split, zone, parent

    def closed_to(self, targets: Sequence[int]) -> Mask:
        """The cells that may become none of these classes."""
        table = np.zeros(NO_GROUP + 1, bool)
        table[: len(self.source)] = ~self.permitted[:, list(targets)].any(axis=1)
        return table[self.group]
