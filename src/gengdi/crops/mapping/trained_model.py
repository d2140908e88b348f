"""A trained model with all that it takes to map another image: its channels and its legend."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gengdi.core.errors import InputError
from gengdi.crops.imagery.channels import Bands, Channels
from gengdi.crops.legend import legend_of
from gengdi.crops.models import MODELS, part_of
from gengdi.crops.training.data import Model
from gengdi.geo.legend import NO_CLASS, Legend
from gengdi.learn.model_file import loading, save_model

STEP = "crops"


@dataclass(frozen=True)
class Mapper:
    name: str
    model: Model
    channels: Channels
    legend: Legend
    pixel_m: float | None
    """Of the training image."""

    def classify(self, values: Bands) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Each pixel's position in the legend, and the chance of that class in percent."""
        chances, missing = self.model.chances(self.channels.of(values)), np.isnan(values[0])
        classes = chances.argmax(0)
        percent = np.rint(100 * np.take_along_axis(chances, classes[None], 0)[0])
        classes[missing] = percent[missing] = NO_CLASS
        return classes.astype(np.uint8), percent.astype(np.uint8)

    def save(self, path: Path) -> None:
        own, arrays = self.model.saved()
        legend = {key: getattr(self.legend, key) for key in ("codes", "labels", "names")}
        channels = asdict(self.channels)
        # Apart from the channels, where the first readers of format 1 would refuse new keys.
        image = {key: channels.pop(key) for key in ("labels", "offset_known")}
        description = {"model": self.name, "channels": channels, "image": image, "legend": legend}
        save_model(path, STEP, description | {"pixel_m": self.pixel_m, "parameters": own}, arrays)

    @classmethod
    def load(cls, path: Path) -> "Mapper":
        with loading(path, STEP) as (found, arrays):
            if found["model"] not in MODELS:
                raise InputError(f"holds a model {found['model']}, which only a newer gengdi knows")
            model = part_of(found["model"], "load")(found["parameters"], arrays)
            channels = Channels(**found["channels"], **found.get("image", {}))
            legend = legend_of(**found["legend"])
            side = model.reach.step
            tried = model.chances(channels.of(np.ones((len(channels.bands), side, side), "f4")))
            if len(tried) != len(legend) or not np.isfinite(tried).all():
                raise ValueError(tried)
            pixel_m = found["pixel_m"] and float(found["pixel_m"])
            return cls(found["model"], model, channels, legend, pixel_m)
