"""SAFE beside tabular learners and without each of its parts; and its speed."""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from cases import land
from reserve_accuracy import CASES, observed_inflow
from sklearn.metrics import average_precision_score

import gengdi
from gengdi.learn.checkpoints import Checkpoints
from gengdi.learn.nn.device import torch_threads
from gengdi.reserve.data.indicators import UNIT_CLASSES
from gengdi.reserve.data.sample import draw_sample
from gengdi.reserve.models.base import Factor, UnitFeatures
from gengdi.reserve.models.safe.architecture import Architecture
from gengdi.reserve.models.safe.columns import InputColumns
from gengdi.reserve.models.safe.layout import UnitGrid
from gengdi.reserve.models.safe.network import Safe
from gengdi.reserve.models.safe.prediction import predict
from gengdi.reserve.pipeline import Study
from gengdi.runtime.threads import limited

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from safe_by_window import by_window

MODELS: dict[str, dict[str, Any]] = {
    "LightGBM": {"model": "boosted"},
    "XGBoost": {},
    "CatBoost": {},
    "`auto`": {"model": "auto"},
    "`mlp`": {"model": "mlp"},
    "`tabtransformer`": {"model": "tabtransformer"},
    "`safe`": {"model": "safe"},
    "no contrastive loss": {"model": "safe", "contrastive": False},
    "no CNN": {"model": "safe", "cnn": False},
    "no GNN": {"model": "safe", "gnn": False},
}
# Wuhan's last period is that of its next-period test, from one period before it.
STUDIES = {
    "wuhan_plus": ((2005, 2010, 2013), {"repeats": 1}),
    "cedar_creek_nlcd": ((2006, 2011, 2021), {"repeats": 3, "square_m": 150}),
}


def settings_of(name: str) -> dict[str, Any]:
    if name == "XGBoost":
        from xgboost import XGBClassifier

        return {"model": XGBClassifier(n_estimators=120, learning_rate=0.1, colsample_bytree=0.3)}
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        quiet = {"verbose": False, "allow_writing_files": False}
        return {"model": CatBoostClassifier(iterations=200, learning_rate=0.15, rsm=0.3, **quiet)}
    return MODELS[name]


def comparison_rows(case: str, models: Sequence[str] = tuple(MODELS)) -> Iterator[list[str]]:
    years, more = STUDIES[case]
    yield [
        f"`{case}`",
        "random F1, true",
        "balanced",
        "blocks AP",
        "F1",
        "next period AP",
        "F1",
        "seconds",
    ]
    sample = None
    for name in models:
        reserve = settings_of(name) | more | {"buffer": 32}
        plan = gengdi.check({"land": land(case, years), "reserve": reserve}).reserve
        sample = sample or draw_sample(plan.subject, 0, whole=True)
        tests = Study(plan, sample, 0).test(plan.models[0], Checkpoints())
        splits, honest = tests.random_splits.values(), (tests.blocks, tests.next_period)
        yield [
            name,
            *(
                f"{own.mean:.3f} ± {own.upper - own.mean:.3f}".removesuffix(" ± nan")
                for own in splits
            ),
            *(f"{score:.3f}" for own in honest for score in (own.average_precision, own.f1)),
            f"{tests.seconds:.0f}",
        ]
    shares = [own.random_average_precision for own in honest]
    naive = [
        *(own.all_positive for own in splits),
        *(s for p in shares for s in (p, 2 * p / (1 + p))),
    ]
    yield [f"no model (buffer {plan.blocks.buffer})", *(f"{own:.3f}" for own in naive), ""]


def run_rows(model: str = "safe") -> Iterator[list[str]]:
    """Run it by itself: the memory is that of the whole process."""
    case, years, test, *_ = CASES[0]
    began, section = time.perf_counter(), land(case, years)
    with tempfile.TemporaryDirectory() as folder:
        reserve = gengdi.run({"land": section, "reserve": {"model": model}}, folder).reserve
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    units, gained, _ = observed_inflow(
        case, years[-1], test, section["cropland"], reserve.probability()
    )
    yield ["model", "next-period AP", "expected / observed area on blocks", "seconds", "peak GB"]
    yield [
        f"`{model}`",
        f"{average_precision_score(gained, reserve.chances.take(units)):.3f}",
        f"{reserve.blocks.expected_ha / reserve.blocks.observed_ha:.3f}",
        f"{seconds:.0f}",
        f"{peak / 2**20:.2f}",
    ]


def sharing_rows() -> Iterator[list[str]]:
    """On Wuhan's cells, with as many features as it has. The values do not affect the time."""
    plan = gengdi.check({"land": land("wuhan_plus", (2005, 2010)), "reserve": {}}).reserve
    places = np.argwhere(plan.subject.units.mapped[None]).T
    factors = [UNIT_CLASSES] * 7 + [Factor("")] * 36 + [Factor("soil", categorical=True)] * 16
    features = np.random.default_rng(0).random((len(factors), places.shape[1]), np.float32)
    columns = InputColumns.fit(features, factors)
    network = Safe(*columns.sizes, Architecture(True, True, True)).eval()
    layout, some = (
        UnitGrid(UnitFeatures(features, places), columns),
        slice(10**5, 110_240),
    )
    with limited(1), torch_threads():
        began = time.process_time()
        shared = predict(network, layout, np.ones(places.shape[1], bool))
        middle = time.process_time()
        each = np.hstack(
            [by_window(network, layout, own) for own in np.hsplit(places[:, some], 320)]
        )
    quick, slow = middle - began, (time.process_time() - middle) * len(shared) / len(each)
    yield ["cells", "shared", "window by window", "times as fast", "largest difference"]
    difference = abs(each - shared[some]).max()
    yield [
        f"{len(shared):,}",
        f"{quick:.1f} s",
        f"{slow:.0f} s",
        f"{slow / quick:.0f}",
        f"{difference:.0e}",
    ]
