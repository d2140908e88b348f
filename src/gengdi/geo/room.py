"""Refusing at once a map that this machine's memory cannot hold."""

import psutil

from gengdi.errors import InputError


def memory_bytes() -> int:
    return psutil.virtual_memory().total + psutil.swap_memory().total


def require_room(shape: tuple[int, int], classes: int) -> None:
    """By the least that a run takes, so that nothing is refused that could have worked."""
    needed = shape[0] * shape[1] * (16 + 2 * classes)
    if needed > memory_bytes():
        raise InputError(
            f"the land maps have {shape[0]:,} x {shape[1]:,} cells, which take over "
            f"{needed / 1e9:,.1f} GB, and this machine has {memory_bytes() / 1e9:,.1f} GB. Use "
            "coarser cells (for parcels, `resolution` is in metres), a smaller region"
            + ", or fewer classes (`reclass`)"
            * (classes > 8)
        )
