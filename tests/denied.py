"""A stand-in for a folder whose access list denies writing, as on Windows."""

import errno
import os
import tempfile
from pathlib import Path


def deny(monkeypatch, folder):
    """Denies new files and folders, though `os.access` allows them. Returns the paths tried."""
    tries = []

    def denying(make):
        def attempt(path, *rest, **options):
            if folder in Path(path).absolute().parents and not Path(path).exists():
                tries.append(path)
                raise PermissionError(errno.EACCES, "Access is denied", str(path))
            return make(path, *rest, **options)

        return attempt

    def never_inside(make):
        def attempt(*arguments, **options):
            for value in (*arguments, options.get("dir")):
                assert not str(value).startswith(str(folder)), "tempfile would hang on Windows"
            return make(*arguments, **options)

        return attempt

    for name in ("mkdir", "open"):
        monkeypatch.setattr(os, name, denying(getattr(os, name)))
    for name in ("mkdtemp", "mkstemp", "TemporaryFile"):
        monkeypatch.setattr(tempfile, name, never_inside(getattr(tempfile, name)))
    return tries
