"""Which labels are learned from, which choose the checkpoint, and which are kept for the test."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from gengdi.crops.training.mosaic import SIDE, UNLABELLED, Mosaic, Positions, classes_at

BLOCKS = 48
VAST = 50_000  # pixels; such a patch is cut, if it also spans several blocks
MIN_LEARNED = 0.5  # of each class
FLAT = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])


class Role(IntEnum):
    LEARN = 0
    WATCH = 1
    TEST = 2


def patches_of(mosaic: Mosaic, labelled: Positions) -> NDArray[np.int32]:
    """A number for each connected patch of one class, such as a drawn field."""
    pieces, count = np.zeros(mosaic.classes.shape, np.int32), 0
    for own in np.unique(mosaic.classes.take(labelled)):
        found, more = ndimage.label(mosaic.classes == own, FLAT)
        pieces[found > 0] = found[found > 0] + count
        count += more
    ends = []
    for down, across in ((1, 0), (0, 1)):
        edge = labelled[(labelled // SIDE**down) % SIDE == SIDE - 1]
        rows, columns = mosaic.places(edge)
        beyond = mosaic.find(rows + down, columns + across)
        alike = classes_at(mosaic.classes, beyond) == mosaic.classes.take(edge)
        ends.append([pieces.take(edge[alike]), pieces.take(beyond[alike])])
    one, other = np.hstack(ends)
    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(count + 1, count + 1))
    return connected_components(links, directed=False)[1][pieces.take(labelled)]


def blocks_of(mosaic: Mosaic, labelled: Positions) -> Positions:
    """About 48 squares that hold labels. A patch goes whole to its centre's, unless it is vast.

    A field that lay on both sides would be recognised, not predicted.
    """
    patches, places, spans = patches_of(mosaic, labelled), mosaic.places(labelled), []
    for along in places:
        first, last = np.full(patches.max() + 1, along.max()), np.zeros(patches.max() + 1, np.intp)
        np.minimum.at(first, patches, along)
        np.maximum.at(last, patches, along)
        spans.append(((first + last) // 2, (last - first + 1) / (np.ptp(along) + 1)))
    whole = ((spans[0][1] * spans[1][1] < 2 / BLOCKS) | (np.bincount(patches) < VAST))[patches]
    for along, (centres, _) in zip(places, spans, strict=True):
        along[whole] = centres[patches[whole]]
        along -= along.min()
    rows, columns = places
    side, some = int(max(rows.max(), columns.max())) + 1, slice(None, None, len(rows) // 10**5 + 1)
    while side > 8 and len(np.unique(rows[some] // side << 32 | columns[some] // side)) < BLOCKS:
        side = int(side * 0.85)
    keys = rows // side << 32 | columns // side
    return np.searchsorted(np.unique(keys), keys)


def deal(counts: NDArray[np.int64], shares: dict[Role, float], seed: int) -> NDArray[np.uint8]:
    """A role for each block, from its pixels per class. Each class gets into each if it can."""
    roles, totals = np.full(len(counts), Role.LEARN, np.uint8), counts.sum(0)
    order = np.random.default_rng(seed).permutation(len(counts))
    for role, share in shares.items():
        for wanted in [*np.argsort(totals), None]:
            for block in order:
                held = counts[roles == role].sum(0)
                if wanted is None and held.sum() >= share * totals.sum():
                    break
                if wanted is not None and held[wanted] >= share / 4 * totals[wanted]:
                    break
                left = counts[roles == Role.LEARN].sum(0) - counts[block]
                useful = wanted is None or counts[block, wanted] >= totals[wanted] / len(counts) / 2
                if roles[block] == Role.LEARN and useful and (left >= MIN_LEARNED * totals).all():
                    roles[block] = role
    return roles


def split(mosaic: Mosaic, shares: dict[Role, float], seed: int) -> dict[Role, NDArray[np.uint8]]:
    """The mosaic's classes once per role, unlabelled where they have another."""
    labelled = np.flatnonzero(mosaic.classes != UNLABELLED)
    blocks, classes = blocks_of(mosaic, labelled), mosaic.classes.take(labelled)
    counts = np.zeros((blocks.max() + 1, int(classes.max()) + 1), np.int64)
    np.add.at(counts, (blocks, classes), 1)
    roles = np.zeros_like(mosaic.classes)
    roles.put(labelled, deal(counts, shares, seed)[blocks])
    return {role: np.where(roles == role, mosaic.classes, np.uint8(UNLABELLED)) for role in Role}
