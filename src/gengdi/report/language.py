"""Words and numbers as the reader sees them."""

import math
import tomllib
from importlib.resources import files

import numpy as np

LANGUAGES = ("en", "zh")
PER_HECTARE = {"ha": 1, "km2": 0.01, "mu": 15}


def load_words(language: str) -> dict[str, str]:
    return {
        key: pair[LANGUAGES.index(language)]
        for file in files("gengdi.report").joinpath("words").iterdir()
        for key, pair in tomllib.loads(file.read_text("utf-8")).items()
    }


def number(value: float, decimals: int = 0) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:z,.{decimals}f}".replace("-", "−")


def decimals_for(largest: float, digits: float, most: int) -> int:
    """So that figures up to `largest` have about this many digits."""
    return int(np.clip(digits - np.log10(largest), 0, most)) if largest > 0 else 0
