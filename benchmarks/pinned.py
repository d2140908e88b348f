"""Holds one version's results against another's: every raster and CSV file, value by value.

    python benchmarks/pinned.py record BEFORE    # on the earlier commit
    python benchmarks/pinned.py record AFTER
    python benchmarks/pinned.py compare BEFORE AFTER

Both records must come from one machine, as the last digits depend on the processor.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import gengdi

EXAMPLES = Path(__file__).parents[1] / "examples"


def record(folder: Path, names: list[str]) -> None:
    for name in names:
        if name == "demo":
            gengdi.demo(folder / name)
        else:
            gengdi.run(EXAMPLES / f"{name}.toml", folder / name, fresh=True)


def is_same(before: Path, after: Path) -> bool:
    if not after.exists():
        return False
    if before.suffix == ".csv":
        first, second = (
            pd.read_csv(path, dtype=str).drop(columns="seconds", errors="ignore")
            for path in (before, after)
        )
        return first.equals(second)
    with rasterio.open(before) as first, rasterio.open(after) as second:
        places = [(file.crs, file.transform, str(file.nodata)) for file in (first, second)]
        return places[0] == places[1] and np.array_equal(first.read(), second.read(), True)


def compare(before: Path, after: Path) -> int:
    """The number of files that differ, among the projects that `after` holds."""
    names = [
        path.relative_to(before)
        for project in sorted(after.iterdir())
        for path in sorted((before / project.name).rglob("*"))
        if path.suffix in (".tif", ".csv")
    ]
    changed = [name for name in names if not is_same(before / name, after / name)]
    print(*changed, f"{len(changed)} of {len(names)} files differ", sep="\n")
    return len(changed) if names else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", nargs="+", default=["demo", "wuhan"])
    arguments = parser.parse_args()
    if arguments.action == "record":
        record(arguments.folders[0], arguments.only)
    else:
        sys.exit(bool(compare(*arguments.folders)))
