"""The soil models. To add one, write a `training.Model` in a file here and list it in MODELS."""

from collections.abc import Callable
from typing import Any

from gengdi.learn.registry import Registry

MODELS: Registry[Callable[[Any], Any]] = Registry(
    __name__,
    {
        "auto": "stack:fit_stack",
        "kriging": "ordinary:KrigingModel",
        "forest": "forest:fit_forest",
        "process": "gaussian_process:GaussianProcess",
        "bpnn-g": "bpnn:fit_bpnn_g",
        "bpnn-f": "bpnn:fit_bpnn_f",
        "mea-bpnn-f": "bpnn:fit_mea_bpnn_f",
    },
)
"""Each entry takes a `TrainingSet` and returns a fitted `Model`."""
AUTO = "auto (kriging + forest + process)"
WITHOUT_COVARIATES = ("kriging", "bpnn-g")
