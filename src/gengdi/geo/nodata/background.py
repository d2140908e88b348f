"""The rule that tells nodata which a file does not declare from a real value.

A value is nodata if it lies as a collar along the edge, or if it is a fill value that stands apart
from the others. What the project or the file names is real, and so is what changes among the rest.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gengdi.core import InputError, Message, Text, listing
from gengdi.core.arrays import Floats, Mask
from gengdi.geo.align import CategoricalLayer
from gengdi.geo.nodata.placement import Placement, decimated, outline

# These fill values are ordinary codes too, so that only their position shows them to be nodata.
AMBIGUOUS_FILLS = (0, 15)
TYPE_LIMITS = {15} | {2**bits + less for bits in (7, 8, 15, 16, 24, 31, 32) for less in (-1, 0)}
MAX_OUTLINE_SHIFT = 2  # Two clips to one boundary may differ by so many cells.
NEGLIGIBLE_SHARE = 0.001
MIN_OUTLINE_SHARE, MAX_COLLAR_SHARE = 0.1, 0.75
MIN_BORDER_VALUES = 8  # A layer with fewer holds areas, any of which may lie outermost.
MAX_CLOUD_PERSISTENCE, MIN_CLASS_PERSISTENCE = 0.2, 0.7
MIN_PATCHINESS = 5  # The borders among the classes are so many times as long as a collar's.
MAX_ZONE_GAP = 200  # A zone's code differs by at most this from the nearest other code.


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
class DeclaredCodes:
    """What the project and the file say of a layer's codes."""

    named: Collection[str] = ()
    """The codes that are real wherever they lie."""
    covered: Collection[str] = ()
    """The codes that a wildcard or a later step gives a meaning, as it would give a collar's."""
    key: Text = "`classes`"
    """The project file's key in which a user can name a code."""
    is_numbering: bool = False
    """Whether the codes only number areas, as those of zones do. Gaps among them are unusual."""
    min_codes: int = 2
    """So many codes must remain: a binary map has no background, but a single zone may have."""

    @property
    def remedy(self) -> Message:
        """Not every command has a key for names, so it offers `nodata` too."""
        return Message("geo.nodata.key_or_nan", key=self.key)


class AmbiguousCodeError(InputError):
    """A code may be nodata or a class, and only the user can tell."""

    label: str


def _question(labels: Sequence[str], doubt: str, key: Text) -> InputError:
    """Asks the user whether some codes are nodata. `doubt` is the message key of the reason."""
    reason, number = Message(doubt, codes=listing(labels)), number_of(labels[0])
    error = AmbiguousCodeError("geo.nodata.question", doubt=reason, number=number, key=key)
    error.label = labels[0]
    return error


def unnamed_code_error(labels: Sequence[str], key: Text) -> InputError:
    return _question(labels, "geo.nodata.only_unnamed", key)


def _placement(cells: Mask, known: Mask) -> Placement:
    """Labels leave most of their region as nodata, and their collar lies around all of it."""
    if not known.all() and (whole := Placement.of(cells, np.ones_like(known))).is_collar:
        return whole if whole.corners >= 3 else Placement.of(cells, known)
    return Placement.of(cells, known)


def _count_unequal(pairs: Iterable[tuple[NDArray[np.int64], NDArray[np.int64]]]) -> int:
    """The cells at which the arrays of a pair differ, where neither holds -1 for nodata."""
    return sum(int(((a != b) & (a >= 0) & (b >= 0)).sum()) for a, b in pairs)


def _border_length(codes: NDArray[np.int64]) -> int:
    return _count_unequal([(codes[1:], codes[:-1]), (codes[:, 1:], codes[:, :-1])])


@dataclass(frozen=True)
class _Code:
    """One code in the overviews of all dates."""

    label: str
    number: int
    others: list[str]
    cells: list[Mask]
    known: list[Mask]
    changed: int
    """The cells that change from one date to the next, whatever their code."""
    codes: NDArray[np.int64]
    """All codes of the last date, with -1 for nodata."""

    @cached_property
    def numbers(self) -> list[int]:
        """The other codes as numbers."""
        return [number for label in self.others if (number := number_of(label)) is not None]

    @property
    def is_fill(self) -> bool:
        return is_fill_code(self.label)

    @property
    def is_extreme(self) -> bool:
        return not min(self.numbers) < self.number < max(self.numbers)

    @property
    def is_consecutive(self) -> bool:
        """Whether it is one of some consecutive numbers."""
        return self.number > 0 and bool({self.number - 1, self.number + 1} & set(self.numbers))

    @property
    def is_series(self) -> bool:
        return len(self.cells) > 1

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
        """Whether it forms a compact block, while the other codes are mixed in patches."""
        among_others = _border_length(np.where(self.cells[-1], -1, self.codes))
        return among_others > MIN_PATCHINESS * (_border_length(self.codes) - among_others)

    @property
    def share(self) -> float:
        return self.cells[-1].sum() / max(self.known[-1].sum(), 1)

    @property
    def dominates_change(self) -> bool:
        """Whether most change involves it, as with open land around a town but not a collar."""
        dates = pairwise(zip(self.cells, self.known, strict=True))
        moved = sum(((a ^ b) & a_known & b_known).sum() for (a, a_known), (b, b_known) in dates)
        return moved > 0.8 * self.changed and all(cells.any() for cells in self.cells)

    def changes(self, depth: int) -> bool:
        """Whether its cells, `depth` cells in from its edge, are another class at another date."""
        dates, ever = list(zip(self.cells, self.known, strict=True)), np.zeros_like(self.cells[0])
        for cells, known in dates:
            if depth:
                cells = cells & ndimage.binary_erosion(cells | ~known, None, depth, border_value=1)
            ever |= cells
        negligible = NEGLIGIBLE_SHARE * ever.sum()
        return any((known & ~cells & ever).sum() > negligible for cells, known in dates)

    @property
    def persistence(self) -> float:
        """The largest share of its cells that keep it from one date to the next."""
        shares = ((one & other).sum() / max(one.sum(), 1) for one, other in pairwise(self.cells))
        return max(shares, default=0)


def _by_name(code: _Code, naming: DeclaredCodes) -> bool | None:
    """A fill value is a gap where all other codes have a meaning, further fill values aside."""
    unnamed = {code.label, *code.others}.difference(naming.named, naming.covered)
    if code.label not in unnamed or len(set(code.others) - unnamed) < 2:
        return None
    if not all(map(is_fill_code, unnamed)):
        return None
    is_inner_zero = code.number == 0 and not (code.is_collar or code.is_ring)
    if is_inner_zero and code.persistence > MIN_CLASS_PERSISTENCE and code.changes(0):
        raise _question([code.label], "geo.nodata.like_a_class", naming.key)
    return True


def _by_place(code: _Code, naming: DeclaredCodes) -> bool | None:
    """A collar is nodata. Only a value that no legend would use is beyond doubt there."""
    is_doubtful = code.number == 0 or not code.is_fill
    is_class = is_doubtful and code.dominates_change
    if code.is_consecutive or (is_class and code.share > MAX_COLLAR_SHARE):
        return False
    one_side_suffices = code.is_fill and ((code.is_extreme and code.is_series) or code.is_block)
    lies_outside = code.is_collar and (code.surrounds or one_side_suffices)
    if lies_outside and not is_class and not code.changes(MAX_OUTLINE_SHIFT):
        return True
    if lies_outside and code.is_fill and code.number not in AMBIGUOUS_FILLS:
        return True  # The dates' outlines differ much.
    may_be_zero = (code.is_series or naming.is_numbering) and code.share <= MAX_COLLAR_SHARE
    if code.is_fill and code.surrounds and (code.number or may_be_zero) and not code.changes(0):
        return True
    if code.is_ring and not is_doubtful:
        return True
    is_suspect = code.is_block or (code.surrounds and code.number)
    if code.is_ring or (lies_outside and code.is_fill and is_suspect):
        raise _question([code.label], "geo.nodata.along_edge", naming.remedy)
    return None


def _by_value(code: _Code, naming: DeclaredCodes) -> bool:
    """A fill value beyond all other codes is a gap if it never changes."""
    if not (code.is_fill and code.is_extreme):
        return False
    if code.changes(0):
        if code.persistence <= MAX_CLOUD_PERSISTENCE:
            raise _question([code.label], "geo.nodata.like_clouds", naming.remedy)
        return False
    if naming.is_numbering:
        return code.number < 0 or min(abs(code.number - n) for n in code.numbers) > MAX_ZONE_GAP
    # 128 is the middle grey of classes that are coded for display.
    return code.number not in (*AMBIGUOUS_FILLS, 128)


def _is_nodata(code: _Code, naming: DeclaredCodes) -> bool:
    """The first of three tests that has a verdict decides."""
    if len(code.others) < naming.min_codes or not code.numbers:
        return False
    is_apart = len(code.others) > 1 and _stands_apart(code.number, code.numbers)
    if (code.is_consecutive and naming.is_numbering) or not (code.is_fill or is_apart):
        return False
    verdicts = (test(code, naming) for test in (_by_name, _by_place, _by_value))
    return next(verdict for verdict in verdicts if verdict is not None)


def nodata_codes(dates: Sequence[CategoricalLayer], naming: DeclaredCodes) -> list[str]:
    """Of a layer's codes, at one date or several, those that mean no data."""
    labels = list(dict.fromkeys(label for date in dates for label in date.labels))
    numbers = {label: n for label in labels if (n := number_of(label)) is not None}
    extremes = min(numbers.values(), default=0), max(numbers.values(), default=0)
    suspects = {label for label, n in numbers.items() if is_fill_code(label) or n in extremes}
    positions = {label: position for position, label in enumerate(labels)}
    maps = [  # Each holds positions in `labels`, or -1.
        np.array([*map(positions.get, date.labels), -1]).take(decimated(date.index), mode="clip")
        for date in dates
    ]
    nodata: list[str] = []
    # 0 comes last, as it is a class more often than any other fill value.
    candidates = suspects.difference(naming.named)
    for label in sorted(candidates, key=lambda label: (-abs(numbers[label]), label)):
        cells, known = [codes == positions[label] for codes in maps], [codes >= 0 for codes in maps]
        changed = _count_unequal(pairwise(maps))
        others = [other for other in labels if other not in (label, *nodata)]
        code = _Code(label, numbers[label], others, cells, known, changed, maps[-1])
        if _is_nodata(code, naming):
            nodata.append(label)
            maps = [np.where(mask, -1, codes) for mask, codes in zip(cells, maps, strict=True)]
    return nodata


def deciding_names(labels: Collection[str], named: Collection[str]) -> tuple[set[str], bool]:
    """All that `nodata_codes` takes from the names: while it is the same, so are the verdicts."""
    plain = {label: number_of(label) for label in labels if not is_fill_code(label)}
    numbers = {number for number in plain.values() if number is not None}
    suspects = {label for label in labels if label not in plain}
    for label, number in plain.items():
        if number is not None and len(numbers) > 1 and _stands_apart(number, numbers - {number}):
            suspects.add(label)
    return suspects.intersection(named), bool(suspects) and set(plain) <= set(named)


def is_extreme_fill(value: float, lowest: float, highest: float) -> bool:
    """Whether it is a fill value in a continuous layer whose other values lie in this range."""
    gap, span = max(lowest - value, value - highest), highest - lowest
    if not span > 0 or value in AMBIGUOUS_FILLS:
        return False
    if value <= -99 and lowest >= 0:
        return True
    return is_fill(value) and gap > (span if abs(value) <= 256 else span / 10)


def _is_abrupt(distances: Floats, cells: Mask) -> bool:
    """Whether a continuous layer jumps to a value at these cells.

    `distances` are each cell's absolute difference from that value. A clip cuts through the data,
    while real zeros, as around a town's lights, are reached gradually.
    """
    border = ndimage.binary_dilation(cells) & (known := ~np.isnan(distances))
    if not border.any():
        return True
    steps = np.r_[np.diff(distances, axis=0)[border[1:]], np.diff(distances)[border[:, 1:]]]
    jump, step = np.median(distances[border]), np.abs(np.nan_to_num(steps)).mean()
    return bool(jump > 10 * step or (distances[known] < jump).mean() >= 0.2)


def continuous_collar(overview: Floats) -> tuple[float, Mask | None] | None:
    """The value of a continuous layer's collar, and its cells, or None for all of that value."""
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
    # A capped distance has its maximum all around, but no real value within the range lies so.
    is_inside_range = value != 0 and placement.surrounds and rest[0] < value < rest[-1]
    if not (is_inside_range or _is_abrupt(distances, placement.outer)):
        return None
    if not is_inside_range and _is_abrupt(distances, inner):
        return value, None
    if value == 0 and inner.sum() > 10 * NEGLIGIBLE_SHARE * (known & ~cells).sum():
        return None
    return value, placement.outer | ndimage.binary_opening(inner, np.ones((2, 2)))
