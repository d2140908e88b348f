"""The rule that tells nodata which a file does not declare from a real value.

A value is nodata if it lies as a collar along the edge, or if it is a fill value that stands apart
from the others. What the project or the file names is real, and so is what changes among the rest.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gengdi.errors import InputError, listing
from gengdi.geo.align import Coded
from gengdi.geo.placement import Mask, Placement, outline, thinned

# These fill values are ordinary codes too, so that only their place gives them away.
ORDINARY = (0, 15)
TYPE_LIMITS = {15} | {
    limit for bits in (7, 8, 15, 16, 24, 31, 32) for limit in (2**bits - 1, 2**bits)
}
OUTLINE_SHIFT = 2  # cells by which two clips of one boundary may differ
NEGLIGIBLE = 0.001
MIN_OUTLINE_SHARE, MAX_COLLAR_SHARE = 0.1, 0.75
MIN_BORDER_VALUES = 8  # with fewer, a layer is one of areas, and any of them may lie outermost
MIN_PERSISTENCE = 0.2  # of a class's cells, from one date to the next; clouds move further
MIN_PATCHINESS = 5  # the borders among the classes, in lengths of a collar's border
MAX_ZONE_GAP = 200  # between a zone's code and the nearest other


def is_fill(value: float) -> bool:
    """Whether programs write this for no data: a limit of a type, 0, -1, or a row of nines."""
    if value in (0, -1, -99) or abs(value) in TYPE_LIMITS:
        return True
    return abs(value) >= 999 and bool(re.fullmatch(r"-?9+(\.9+)?", f"{value:.7g}"))


def number_of(label: str) -> int | None:
    if re.fullmatch(r"#[0-9a-f]{6}", label):
        return int(label[1:], 16)
    return int(label) if re.fullmatch(r"-?(0|[1-9]\d*)", label) else None


def is_fill_code(label: str) -> bool:
    """Of colours, only black and white are: pure blue is water, though its number is 255."""
    if label.startswith("#"):
        return label in ("#000000", "#ffffff")
    return (number := number_of(label)) is not None and is_fill(number)


def _stands_apart(code: int, others: Collection[int]) -> bool:
    gap = min(abs(code - other) for other in others)
    return gap > max(max(others) - min(others), abs(code) / 10)


@dataclass(frozen=True)
class Naming:
    """What the project and the file say of a layer's codes."""

    named: Collection[str] = ()
    """The codes that are real wherever they lie."""
    covered: Collection[str] = ()
    """The codes that a pattern or a later step gives a meaning, which a collar would get too."""
    key: str = "`classes`"
    is_numbering: bool = False
    """Whether the codes only number areas, as those of zones do. Gaps among them are unusual."""
    min_codes: int = 2
    """That must remain. A map of one class and the rest has no background; a single zone has."""


class DoubtfulCodeError(InputError):
    label: str


def _question(labels: Sequence[str], why: str, key: str) -> InputError:
    error = DoubtfulCodeError(
        f"{listing(labels)} {why}. If it is nodata, give the layer as "
        f"{{ path = …, nodata = {number_of(labels[0])} }}; if it is real, name it in {key}"
    )
    error.label = labels[0]
    return error


def unnamed_code(labels: Sequence[str], key: str) -> InputError:
    return _question(labels, "has no name, where all other codes have one", key)


def _placement(cells: Mask, known: Mask) -> Placement:
    """Labels leave most of their region as nodata, and their collar lies around all of it."""
    if not known.all() and (whole := Placement.of(cells, np.ones_like(known))).is_collar:
        return whole if whole.corners >= 3 else Placement.of(cells, known)
    return Placement.of(cells, known)


def _border_length(codes: NDArray[np.int64]) -> int:
    pairs = (codes[1:], codes[:-1]), (codes[:, 1:], codes[:, :-1])
    return sum(int(((a != b) & (a >= 0) & (b >= 0)).sum()) for a, b in pairs)


@dataclass(frozen=True)
class _Code:
    """One code in the overviews of all dates."""

    label: str
    number: int
    cells: list[Mask]
    known: list[Mask]
    changed: int
    """The cells that change from one date to the next, whatever their code."""
    codes: NDArray[np.int64]
    """All codes of the last date, with -1 for nodata."""

    @cached_property
    def _placements(self) -> list[Placement]:
        dates = list(zip(self.cells, self.known, strict=True))
        return [_placement(*date) for date in [d for d in dates if d[0].any()] or dates[:1]]

    @property
    def surrounds(self) -> bool:
        return all(placement.surrounds for placement in self._placements)

    @property
    def is_collar(self) -> bool:
        return all(placement.is_collar for placement in self._placements)

    @property
    def is_ring(self) -> bool:
        """Whether it lies all around a region, be it inside the region too."""
        return all(p.outline_share >= 0.9 and p.leaves_a_region for p in self._placements)

    @property
    def is_block(self) -> bool:
        """Whether it keeps to itself, where the other codes lie in patches among each other."""
        among_others = _border_length(np.where(self.cells[-1], -1, self.codes))
        return among_others > MIN_PATCHINESS * (_border_length(self.codes) - among_others)

    @property
    def share(self) -> float:
        return self.cells[-1].sum() / max(self.known[-1].sum(), 1)

    @property
    def carries_the_change(self) -> bool:
        """As open land does around a growing town. A collar's edge is a small part of it."""
        dates = pairwise(zip(self.cells, self.known, strict=True))
        moved = sum(
            ((one ^ other) & before & after).sum() for (one, before), (other, after) in dates
        )
        return moved > 0.8 * self.changed and all(cells.any() for cells in self.cells)

    def changes(self, depth: int) -> bool:
        """Whether its cells are another class at another date, this far from its own edge."""
        inner = [
            ndimage.binary_erosion(cells | ~known, iterations=depth, border_value=1) & cells
            if depth
            else cells
            for cells, known in zip(self.cells, self.known, strict=True)
        ]
        ever, dates = np.any(inner, axis=0), zip(self.cells, self.known, strict=True)
        return any(
            (known & ~cells & ever).sum() > NEGLIGIBLE * ever.sum() for cells, known in dates
        )

    @property
    def persists(self) -> bool:
        pairs = pairwise(self.cells)
        return any((one & other).sum() > MIN_PERSISTENCE * one.sum() for one, other in pairs)


def _is_left_unnamed(label: str, others: Collection[str], naming: Naming) -> bool:
    """Whether all other codes have a meaning, further fill values aside."""
    unnamed = {label, *others}.difference(naming.named, naming.covered)
    are_fills = all(map(is_fill_code, unnamed))
    return label in unnamed and are_fills and len(set(others) - unnamed) >= 2


def _is_nodata(code: _Code, others: Collection[str], naming: Naming) -> bool:
    number, numbers = code.number, [n for other in others if (n := number_of(other)) is not None]
    if len(others) < naming.min_codes or not numbers:
        return False
    in_run = number > 0 and bool({number - 1, number + 1} & set(numbers))
    is_usual, is_extreme = is_fill_code(code.label), not min(numbers) < number < max(numbers)
    is_apart = len(others) > 1 and _stands_apart(number, numbers)
    if (in_run and naming.is_numbering) or not (is_usual or is_apart):
        return False
    # Only a value that no legend would use is beyond doubt where it rings the map.
    is_doubtful, is_dated = number == 0 or not is_usual, len(code.cells) > 1
    is_class = is_doubtful and code.carries_the_change
    key = f"{naming.key}, or give nodata = nan"  # not every command has a key for names
    if _is_left_unnamed(code.label, others, naming):
        if (
            number == 0
            and code.persists
            and code.changes(0)
            and not (code.is_collar or code.is_ring)
        ):
            raise _question(
                [code.label], "has no name, but lies and changes like a class", naming.key
            )
        return True
    if in_run or (is_class and code.share > MAX_COLLAR_SHARE):
        return False
    lies_outside = code.is_collar and (
        code.surrounds or (is_usual and ((is_extreme and is_dated) or code.is_block))
    )
    if lies_outside and not is_class and not code.changes(OUTLINE_SHIFT):
        return True
    if lies_outside and is_usual and number not in ORDINARY:  # the dates have other outlines
        return True
    is_static = not code.changes(0)
    may_be_zero = (is_dated or naming.is_numbering) and code.share <= MAX_COLLAR_SHARE
    if is_usual and is_static and code.surrounds and (number or may_be_zero):
        return True
    if code.is_ring:
        if is_doubtful:
            raise _question([code.label], "surrounds the map, and may be a background", key)
        return True
    if lies_outside and is_usual and (code.is_block or (code.surrounds and number)):
        raise _question([code.label], "lies along the edge, and may be a background", key)
    if is_usual and is_extreme and not is_static and not code.persists:
        raise _question([code.label], "has no name, and moves as clouds do", key)
    if not (is_usual and is_extreme and is_static):
        return False
    if naming.is_numbering:
        return number < 0 or min(abs(number - other) for other in numbers) > MAX_ZONE_GAP
    return number not in (*ORDINARY, 128)  # the middle grey of classes that are coded to be seen


def nodata_codes(dates: Sequence[Coded], naming: Naming) -> list[str]:
    """Of a layer's codes, at one date or several, those that mean no data."""
    labels = list(dict.fromkeys(label for date in dates for label in date.labels))
    numbers = {label: n for label in labels if (n := number_of(label)) is not None}
    extremes = min(numbers.values(), default=0), max(numbers.values(), default=0)
    suspects = {label for label, n in numbers.items() if is_fill_code(label) or n in extremes}
    positions = {label: position for position, label in enumerate(labels)}
    maps = [  # positions in `labels`, or -1
        np.array([*map(positions.get, date.labels), -1]).take(thinned(date.index), mode="clip")
        for date in dates
    ]
    found: list[str] = []
    # 0 comes last, as it is a class more often than any other fill value.
    for label in sorted(
        suspects.difference(naming.named), key=lambda label: (-abs(numbers[label]), label)
    ):
        cells, known = [codes == positions[label] for codes in maps], [codes >= 0 for codes in maps]
        changed = sum(((a != b) & (a >= 0) & (b >= 0)).sum() for a, b in pairwise(maps))
        others = [other for other in labels if other not in (label, *found)]
        code = _Code(label, numbers[label], cells, known, changed, maps[-1])
        if _is_nodata(code, others, naming):
            found.append(label)
            maps = [np.where(gone, -1, codes) for gone, codes in zip(cells, maps, strict=True)]
    return found


def is_extreme_fill(value: float, lowest: float, highest: float) -> bool:
    """For a value of a quantity whose other values lie in this range."""
    gap, span = max(lowest - value, value - highest), highest - lowest
    if not span > 0 or value in ORDINARY:
        return False
    if value <= -99 and lowest >= 0:
        return True
    return is_fill(value) and gap > (span if abs(value) <= 256 else span / 10)


def _is_abrupt(distances: NDArray[np.float64], cells: Mask) -> bool:
    """Whether a quantity's `distances` from a value do not fall towards these cells of it.

    A clip cuts through the data. Real zeros, as around a town's lights, are reached by degrees.
    """
    border = ndimage.binary_dilation(cells) & (known := ~np.isnan(distances))
    if not border.any():
        return True
    steps = np.r_[np.diff(distances, axis=0)[border[1:]], np.diff(distances)[border[:, 1:]]]
    jump, step = np.median(distances[border]), np.abs(np.nan_to_num(steps)).mean()
    return bool(jump > 10 * step or (distances[known] < jump).mean() >= 0.2)


def quantity_collar(overview: NDArray[np.float64]) -> tuple[float, Mask | None] | None:
    """The value of a quantity's collar, and where it lies; None for wherever it occurs."""
    known = ~np.isnan(overview)
    values, counts = np.unique_counts(overview[outline(known)])
    if not counts.size or counts.max() < MIN_OUTLINE_SHARE * counts.sum():
        return None
    value = float(values[counts.argmax()])
    cells = overview == value
    placement, rest = Placement.of(cells, known), np.unique(overview[known & ~cells])
    if len(rest) < 2 or not placement.leaves_a_region:
        return None
    gap = np.abs(rest - value).min() / np.ptp(rest)
    if not (placement.surrounds or (is_fill(value) and (placement.is_collar or gap > 0.25))):
        return None
    if len(rest) > 2 and gap > 1:
        return value, None
    border = ndimage.binary_dilation(placement.outer) & known & ~cells
    if len(np.unique(overview[border])) < MIN_BORDER_VALUES:
        return (value, None) if is_fill(value) and abs(value) > 15 and placement.surrounds else None
    distances, inner = np.where(cells, np.nan, np.abs(overview - value)), cells & ~placement.outer
    # A distance that is capped has its limit all around, but no value lies so within its range.
    is_inside_range = value != 0 and placement.surrounds and rest[0] < value < rest[-1]
    if not (is_inside_range or _is_abrupt(distances, placement.outer)):
        return None
    if not is_inside_range and _is_abrupt(distances, inner):
        return value, None
    if value == 0 and inner.sum() > 10 * NEGLIGIBLE * (known & ~cells).sum():
        return None
    return value, placement.outer | ndimage.binary_opening(inner, np.ones((2, 2)))
