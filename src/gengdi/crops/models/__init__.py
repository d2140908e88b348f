"""The crop models. To add one, write a `CropModel` in a new file here, and list it below."""

from typing import Any

from gengdi.learn.registry import Registry

_CLASSES = {
    "upernet": "upernet:UPerNetModel",
    "boosted": "boosted:BoostedModel",
    "forest": "forest:ForestModel",
}
MODELS: Registry[Any] = Registry(__name__, _CLASSES)
