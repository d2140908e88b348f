"""The `[crops]` section of the project file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from gengdi.core.messages import listing
from gengdi.core.settings import (
    Described,
    OneOrMore,
    Settings,
    Source,
    lower_case,
    model_choice,
    resolve_source,
)
from gengdi.crops.models import MODELS
from gengdi.geo.io.scenes.band_names import band_name
from gengdi.geo.settings import AreaLayer, Layer
from gengdi.learn.nn.budget import Epochs, Minutes, TilesPerEpoch

PAPER = {
    "backbone": "resnet101",
    "weights": "imagenet",
    "tile": 256,
    "batch": 32,
    "optimizer": "sgd",
    "learning_rate": 0.001,
    "epochs": 300,
    "tiles_per_epoch": 3200,
}
SWITCHES = ("simam", "mish", "pyramid_pooling", "feature_pyramid", "duc")
NETWORK = {"minutes", "preset", "stride", *PAPER, *SWITCHES}
LEARNING = {"labels", "classes", "model", "indices", *NETWORK}


def split_commas(value: Any) -> Any:
    """So that a flag takes a list in one word too."""
    parts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, str) for part in parts):
        return parts
    return [word for part in parts for word in re.split("[,，、]", part) if word.strip()]


def _distinct_bands(names: list[str]) -> list[str]:
    names = [band_name(name) for name in names]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"names {listing(sorted(repeated))} twice; for a second date, write nir2")
    return names


def _as_number(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.strip().isdecimal() else value


def _name_or_path(value: Any, info: ValidationInfo) -> Path | str | None:
    if value is None or lower_case(value) in ("none", "imagenet"):
        return "imagenet" if lower_case(value) == "imagenet" else None
    path = resolve_source(value, info)
    on_hub = isinstance(value, str) and re.fullmatch(r"[\w-]+/[\w.-]+", value, re.ASCII)
    return value if on_hub and not path.parent.is_dir() else path


BandNames = Annotated[list[str], BeforeValidator(split_commas), AfterValidator(_distinct_bands)]
Lower, Whole = BeforeValidator(lower_case), BeforeValidator(_as_number)


class ImageLayer(Layer):
    bands: BandNames | None = None
    """This image's bands, if they differ from the section's."""
    scale: float = Field(1, gt=0, le=1e9)
    """Multiplies its values, to bring them to those of the training image."""
    offset: float | None = None
    """Is added after that, in place of a Sentinel-2 product's own offset."""


class CropSettings(Settings):
    image: ImageLayer
    """The image to learn from; with `trained`, the one to map."""
    labels: Layer | None = None
    """Known classes on it: a raster, or polygons or points with a class field."""
    bands: BandNames | None = None
    """The image's bands in file order, such as blue green red nir; of a product, those to use."""
    classes: dict[str, str] = Field(default_factory=dict)
    """A name for each class code."""
    predict: ImageLayer | None = None
    """The image to map; by default the one learned from."""
    test_labels: Layer | None = None
    """Labels of a separate area of the mapped image, to score on in place of held-out blocks."""
    trained: Source | None = None
    """A model.npz of an earlier run, to map with in place of learning."""
    model: Annotated[Any, model_choice(MODELS), Described] = "upernet"
    """upernet, boosted or forest."""
    minutes: Minutes | None = None
    """The network's training budget; 10, unless epochs is given."""
    epochs: Epochs | None = None
    """A budget in passes over the labelled area."""
    boundary: AreaLayer | None = None
    """The area to map and count; by default the whole image."""
    min_patch_m2: float = Field(0, ge=0)
    """Smaller patches take the class of the nearest larger one."""
    fields: OneOrMore[str] = Field(default_factory=list)
    """The classes to outline as polygons, or all."""
    reference: Layer | None = None
    """Points that were checked in the field, as drawn by `gengdi crops sample`."""
    official_ha: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """An official area per class, to compare with."""
    indices: bool = True
    """Add NDVI, RVI and ARI2, as far as the bands allow."""
    preset: Annotated[Literal["paper"] | None, Lower] = None
    """paper gives the paper's network and training, which need a GPU."""
    backbone: Annotated[Literal["compact", "resnet18", "resnet50", "resnet101"], Lower] = "compact"
    """compact, resnet18, resnet50 or resnet101."""
    weights: Annotated[Any, AfterValidator(_name_or_path), Described] = None
    """A ResNet's starting weights: imagenet, a name on Hugging Face, a folder, a file, or none."""
    stride: Annotated[Literal[1, 2, 4] | None, Whole] = None
    """Pixels per feature in the first stage: 1, 2 or 4."""
    tile: Annotated[Literal[32, 64, 128, 256, 512] | None, Whole] = None
    """The side of a training tile: 32, 64, 128, 256 or 512."""
    batch: int | None = Field(None, ge=2, le=1024)
    """Tiles per training step."""
    tiles_per_epoch: TilesPerEpoch | None = None
    """By default as many as cover the labelled area."""
    optimizer: Annotated[Literal["muon", "sgd"], Lower] = "muon"
    """muon, or sgd with the paper's momentum, decay and schedule."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """At its height."""
    simam: bool = True
    """SimAM attention in the backbone."""
    mish: bool = True
    """Mish in place of ReLU."""
    pyramid_pooling: bool = True
    """Pyramid pooling on the last stage."""
    feature_pyramid: bool = True
    """The feature pyramid over the stages."""
    duc: bool = True
    """Dense upsampling convolution in place of bilinear upsampling."""

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or lower_case(keys.get("preset")) != "paper":
            return keys
        return PAPER | keys

    @model_validator(mode="after")
    def _learns_or_is_trained(self) -> Self:
        if self.trained is None and self.labels is None:
            raise ValueError("needs `labels` to learn from, or a `trained` model")
        unused = self.model_fields_set & LEARNING
        if self.trained is not None and unused:
            raise ValueError(
                f"a `trained` model learns nothing, so remove {listing(sorted(unused))}. To score "
                "it, give `test_labels`"
            )
        if self.tile == 32 and (
            self.stride == 4 or (not self.stride and self.backbone != "compact")
        ):
            raise ValueError("a `stride` of 4 needs a `tile` of 64 or more")
        names = [lower_case(name) for name in self.classes.values()]
        if repeated := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"`classes` gives several codes the name {listing(repeated)}")
        if self.weights and self.backbone == "compact":
            raise ValueError("pretrained `weights` need a `backbone` such as resnet18")
        return self
