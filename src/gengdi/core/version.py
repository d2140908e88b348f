"""A hash that identifies gengdi's code, as two commits can carry the same version number."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

LIBRARIES = ("numpy", "scipy", "numba", "lightgbm", "scikit-learn", "torch", "rasterio", "pyproj")


@cache
def code_hash() -> str:
    """A hash of the source and of the versions of the libraries that compute."""
    digest, package = hashlib.sha256(), Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py"), key=lambda file: file.relative_to(package).parts):
        digest.update(path.read_bytes().replace(b"\r", b""))
    # A build's suffix, such as PyTorch's +cpu, is left out.
    digest.update(repr([version(name).partition("+")[0] for name in LIBRARIES]).encode())
    return digest.hexdigest()
