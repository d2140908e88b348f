"""The routes that serve the results. They serve no file outside that folder, and none hidden."""

import io
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlencode

from fastapi import FastAPI, HTTPException, Request
from starlette.responses import FileResponse, RedirectResponse, Response, StreamingResponse

from gengdi.app.guard import TICKET
from gengdi.app.workbench import Workbench

# On Windows a colon names a drive or a hidden stream, and a backslash starts a UNC path.
FORBIDDEN = re.compile(r"[\\:\x00-\x1f]|(^|/)(\.|/|$)")
ARCHIVES = {"figures": ("figures/**/*",), "gis": ("gis/**/*", "**/*.tif")}
"""The QGIS project refers to the run's rasters, so they go with it."""
# Windows takes these types from its registry, where any program may have changed them.
SHOWN = {".html": "text/html", ".png": "image/png", ".svg": "image/svg+xml"}
HEADERS = {
    "Cache-Control": "no-store",
    # In a sandbox a page has an origin of its own. Its scripts run, print, and reach nothing.
    "Content-Security-Policy": "sandbox allow-scripts allow-modals; default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; "
    "form-action 'none'; frame-ancestors 'none'",
}
CHUNK_BYTES = 2**20


def _is_hidden(path: Path) -> bool:
    attributes = getattr(path.stat(), "st_file_attributes", 0)
    return path.name.startswith(".") or bool(attributes & stat.FILE_ATTRIBUTE_HIDDEN)


def result_file(results: Path, name: str) -> Path | None:
    """The file of this name within the folder. None if there is none that may be served."""
    if FORBIDDEN.search(name):
        return None
    with suppress(OSError, ValueError, RuntimeError):
        root = results.resolve()
        # Resolving follows links, and on Windows it also spells out short names.
        inner = (root / name).resolve(strict=True).relative_to(root)
        is_hidden = any(_is_hidden(root / part) for part in (inner, *inner.parents[:-1]))
        if (root / inner).is_file() and not is_hidden:
            return root / inner
    return None


def result_files(results: Path, patterns: Iterable[str]) -> dict[str, Path]:
    """By name, those that match and may be served."""
    paths = (path for pattern in patterns for path in sorted(results.glob(pattern)))
    names = (path.relative_to(results).as_posix() for path in paths)
    return {name: path for name in names if (path := result_file(results, name))}


def url_of(name: str) -> str:
    return f"/results/{quote(name)}"


class _Buffer(io.RawIOBase):
    """Holds what was written until it is taken."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        data, self._parts = b"".join(self._parts), []
        return data


def zipped(files: dict[str, Path]) -> Iterator[bytes]:
    """A ZIP file piece by piece, so that it is never whole in memory or on disk."""
    buffer = _Buffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, path in files.items():
            entry = zipfile.ZipInfo.from_file(path, name, strict_timestamps=False)
            # Python before 3.13 has no public name for an entry's level.
            entry.compress_type, entry._compresslevel = zipfile.ZIP_DEFLATED, 1  # type: ignore[attr-defined]
            with path.open("rb") as source, archive.open(entry, "w") as target:
                while chunk := source.read(CHUNK_BYTES):
                    target.write(chunk)
                    yield buffer.take()
    yield buffer.take()


def add_routes(routes: FastAPI, bench: Workbench) -> None:
    """They are no coroutines, so they run on threads, as does the making of a ZIP file."""

    @routes.get("/results/{name:path}")
    def file(name: str, request: Request) -> Response:
        if not (path := result_file(bench.results, name)):
            raise HTTPException(404)
        shown = SHOWN.get(path.suffix.lower())
        # A page can read its own address, which so holds a ticket and never the token.
        query = {key: value for key, value in request.query_params.items() if key != "token"}
        query[TICKET] = request.scope[TICKET]
        if shown == "text/html" and query != dict(request.query_params):
            return RedirectResponse(f"{url_of(name)}?{urlencode(query)}", headers=HEADERS)
        return FileResponse(
            path,
            headers=HEADERS,
            media_type=shown or "application/octet-stream",
            filename=path.name,
            content_disposition_type="inline" if shown else "attachment",
        )

    @routes.get("/archives/{name}.zip")
    def archive(name: str) -> Response:
        if name not in ARCHIVES or not (bench.results / name).is_dir():
            raise HTTPException(404)
        headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}.zip"'}
        files = result_files(bench.results, ARCHIVES[name])
        return StreamingResponse(zipped(files), headers=headers, media_type="application/zip")
