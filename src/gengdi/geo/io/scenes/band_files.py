"""The files that hold an image's bands, and whether they are all there, and whole."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np
import rasterio

from gengdi.core.errors import InputError, about
from gengdi.core.messages import listing
from gengdi.core.notes import Notes
from gengdi.geo.io.layers import files_of
from gengdi.geo.io.scenes import sentinel2
from gengdi.geo.io.scenes.band_names import (
    band_number,
    is_quality_layer,
    name_in_file_name,
    natural_key,
)
from gengdi.geo.settings import Layer

NO_IMAGES = {".txt", ".json", ".html", ".gml", ".xsd", ".gtf", ".md5", ".md", ".pdf", ".csv"}


@dataclass(frozen=True)
class BandFile:
    path: PurePath
    in_zip: Path | None = None
    metadata: sentinel2.Metadata | None = None
    """Of the product in that zip file."""
    in_product: bool = False


def _expanded(path: Path) -> list[BandFile]:
    """The band files of a product or a folder. Any other file stands for itself."""
    is_metadata = sentinel2.METADATA.fullmatch(path.name) or path.name == "manifest.safe"
    folder = path.parent if is_metadata and path.is_file() else path
    if path.suffix.lower() == ".zip" and path.is_file():
        members, metadata = sentinel2.bands_in_zip(path)
        found = [BandFile(PurePath(member), path, metadata, True) for member in members]
    elif folder.is_dir():
        found = [BandFile(file, in_product=True) for file in sentinel2.bands_in_folder(folder)]
        if not found and any(folder.iterdir()):
            beside = files_of(Layer(path=folder / "*"))
            found = [BandFile(file) for file in beside if name_in_file_name(file.stem)]
        if not found and (is_metadata or folder.suffix.upper() == ".SAFE"):
            raise InputError(f"{folder.name} holds no band file; unpack the whole product again")
    elif path.name.upper().endswith("_MTL.TXT") and path.is_file():
        scene = path.with_name(path.name[: -len("MTL.txt")] + "*")
        found = [BandFile(file) for file in files_of(Layer(path=scene)) if band_number(file.stem)]
    else:
        found = []
    return found or [BandFile(path)]


def _scene_and_band(file: BandFile) -> tuple[str, int]:
    """A Level-2A product has most bands at several resolutions: all but that, and its metres."""
    path = f"{file.in_zip}/{file.path.as_posix()}"
    metres = re.findall(r"(?:/R|_)([126]0)m\b", path)
    return re.sub(r"(/R|_)[126]0m\b", "", path), int(metres[-1]) if metres else 0


def _date_and_number(file: BandFile) -> tuple[str, list[int | str]]:
    """By its name alone, a scene of Sentinel-2B or Landsat 9 would follow any of 2A or 8."""
    names = f"{file.path.name}/{file.path.parent.name}"
    date = re.search(r"(?<!\d)(19|20)\d\d[01]\d[0-3]\d(?!\d)", names)
    return date[0] if date else "", natural_key(_scene_and_band(file)[0])


def find_band_files(layer: Layer, name: str, notes: Notes) -> list[BandFile]:
    """In the order of the list, and within a pattern or a product by date and band number."""
    files: list[BandFile] = []
    for given in layer.paths:
        paths = files_of(layer.model_copy(update={"path": given}))
        found = [file for path in paths for file in _expanded(path)]
        files += sorted(found, key=_date_and_number)
    if len(files) == 1:
        return files
    files = [file for file in files if file.path.suffix.lower() not in NO_IMAGES]
    quality = [file for file in files if is_quality_layer(file.path.stem)]
    if quality and len(quality) < len(files):
        files = [file for file in files if file not in quality]
        left = listing([file.path.name for file in quality], 4)
        notes.add(
            f"{name}: quality layers and previews are no bands, and are left out: {left}.",
            f"{name}：质量图层和预览图不是波段，未使用：{left}。",
        )
    finest: dict[str, BandFile] = {}
    for file in files:
        key, metres = _scene_and_band(file)
        if key not in finest or metres < _scene_and_band(finest[key])[1]:
            finest[key] = file
    if not finest:
        raise InputError("matches no image")
    return list(finest.values())


def note_missing(
    files: list[BandFile], products: Iterable[sentinel2.Metadata], name: str, notes: Notes
) -> None:
    """Unpacking on Windows skips the files whose paths grow too long."""
    present = {file.path.stem for file in files}
    listed = {stem for product in products for stem in product.files}
    finest = {re.sub(r"_\d+m$", "", stem): stem for stem in sorted(listed, reverse=True)}
    if missing := listing(sorted(filter(band_number, set(finest.values()) - present)), 4):
        notes.add(
            f"{name} lacks files that its metadata lists: {missing}.",
            f"{name} 缺少元数据所列的文件：{missing}。",
        )


def check_length(file: rasterio.DatasetReader) -> None:
    """A TIFF's header tells where each block ends, whatever the order in which they were saved."""
    if file.driver == "VRT":
        for source in file.files[1:]:
            if source.lower().endswith((".tif", ".tiff")) and Path(source).is_file():
                with about(Path(source).name), rasterio.open(source) as opened:
                    check_length(opened)
    if file.driver != "GTiff" or not Path(file.name).is_file():
        return
    (height, width), length = file.block_shapes[0], Path(file.name).stat().st_size
    bands = file.indexes if file.profile.get("interleave") == "band" else [1]
    start, band, block = max(
        (int(file.get_tag_item(f"BLOCK_OFFSET_{block}", "TIFF", band) or 0), band, block)
        for row, column in np.ndindex(-(-file.height // height), -(-file.width // width))
        for block in [f"{column}_{row}"]
        for band in bands
    )
    if start + int(file.get_tag_item(f"BLOCK_SIZE_{block}", "TIFF", band) or 0) > length:
        raise InputError("is damaged or cut short; copy it again")
