"""The tiles of what a page shows, and the map's script. A URL names no file."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import APIRouter, Response
from fastapi import Path as InUrl
from fastapi.responses import FileResponse

from gengdi.core import InputError

SCRIPT = "/maps/map.js"
Tiles = Callable[[int, int, int], bytes]
"""Gives the PNG at a zoom, column and row."""
Index = Annotated[int, InUrl(gt=-(2**40), lt=2**40)]

router = APIRouter()
_offered: WeakValueDictionary[str, Tiles] = WeakValueDictionary()


def offer(tiles: Tiles) -> str:
    """Leaflet's template of their URLs, which hold for as long as the caller keeps `tiles`."""
    _offered[key := secrets.token_hex(8)] = tiles
    return f"/maps/tiles/{key}/{{z}}/{{x}}/{{y}}.png"


@router.get("/maps/tiles/{key}/{zoom}/{column}/{row}.png")
def tile(
    key: str, zoom: Annotated[int, InUrl(gt=-40, lt=40)], column: Index, row: Index
) -> Response:
    if (tiles := _offered.get(key)) is None:
        return Response(status_code=204)  # The page has turned to another layer meanwhile.
    try:
        picture = tiles(zoom, column, row)
    except InputError:
        return Response(status_code=404)
    # A run may replace the file at any time, so the browser keeps nothing.
    return Response(picture, media_type="image/png", headers={"Cache-Control": "no-store"})


@router.get(SCRIPT)
def script() -> Response:
    path, headers = Path(__file__).with_name("map.js"), {"Cache-Control": "no-cache"}
    return FileResponse(path, media_type="text/javascript", headers=headers)
