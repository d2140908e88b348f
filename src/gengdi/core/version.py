"""Telling one state of gengdi's code from another, as two commits can carry one version number."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("numpy", "scipy", "numba", "lightgbm", "scikit-learn", "torch", "rasterio", "pyproj")


@cache
def program() -> str:
    """A hash of the source and of the versions of the libraries that compute."""
    digest, home = hashlib.sha256(), Path(__file__).parents[1]
    for path in sorted(home.rglob("*.py"), key=lambda own: own.relative_to(home).parts):
        digest.update(path.read_bytes().replace(b"\r", b""))
    # Without a build's suffix, such as PyTorch's +cpu.
    digest.update(repr([version(name).partition("+")[0] for name in LIBRARIES]).encode())
    return digest.hexdigest()
