"""Training squares of all periods, and the loss and the score on them."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from gengdi.change.models.craunet.channels import Cube
from gengdi.change.suitability.contributions import Contributions
from gengdi.change.suitability.features import SHARES
from gengdi.change.suitability.interface import Record, log_rates
from gengdi.change.suitability.scoring import as_costs
from gengdi.change.validation.roc import growth_curves, mean_area
from gengdi.geo.legend import NO_CLASS
from gengdi.learn.classifier import Matrix
from gengdi.learn.nn.device import apply
from gengdi.learn.splits import block_folds
from gengdi.runtime.tiles import Tile

WATCHED_OF = 8  # one block in so many
MAX_ANCHORS = 100_000
WATCHED_CELLS = 2**19
BLINDED = 0.15  # of the squares lack each driver, so the network learns what "unknown" means


class Batch(NamedTuple):
    cubes: NDArray[np.float32]
    sources: NDArray[np.uint8]
    targets: NDArray[np.uint8]
    """NO_CLASS where a cell takes no part."""
    periods: NDArray[np.intp]


class GrowthLesson:
    """Blocks are set aside before squares are drawn, so no square shows a watched outcome."""

    def __init__(self, record: Record, cube: Cube, side: int, batch: int) -> None:
        self._record, self._cube, self._side, self._batch = record, cube, side, batch
        self._rates = torch.from_numpy(log_rates(record.transitions))
        known = [
            (start.last != NO_CLASS) & (end != NO_CLASS)
            for start, end in zip(record.starts, record.outcomes, strict=True)
        ]
        anywhere = np.any(known, axis=0)
        self._watched = anywhere & (block_folds(anywhere, WATCHED_OF, record.seed + 1) == 1)
        step = record.transitions.sum() // MAX_ANCHORS + 1
        self._anchors = np.vstack(
            [
                np.insert(np.argwhere(own)[::step], 0, period, axis=1)
                for period, own in enumerate(known)
            ]
        )

    def _draw(
        self, anchors: NDArray[np.intp], count: int, watched: bool | None, rng: np.random.Generator
    ) -> Batch:
        """Squares around random cells, turned and mirrored. `watched` picks the outcomes shown."""
        chosen, squares = anchors[rng.integers(len(anchors), size=count)], []
        for period, *cell in chosen:
            top, left = cell - rng.integers(self._side, size=2)
            square = Tile(top, left, top + self._side, left + self._side)
            start = self._record.starts[period]
            source = square.read(start.last, fill=NO_CLASS)
            target = square.read(self._record.outcomes[period], fill=NO_CLASS)
            target[source == NO_CLASS] = NO_CLASS
            if watched is not None:
                target[square.read(self._watched) != watched] = NO_CLASS
            turns, mirror = int(rng.integers(4)), rng.choice([-1, 1])
            layers = self._cube.read(start, square), source, target
            squares.append([np.rot90(own[..., ::mirror], turns, (-2, -1)) for own in layers])
        cubes, sources, targets = map(np.stack, zip(*squares, strict=True))
        return Batch(cubes, sources, targets, chosen[:, 0])

    def _scores(self, network: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        """Log-odds per square, class and cell, and the outcomes."""
        sources = torch.from_numpy(np.minimum(batch.sources, self._cube.classes - 1)).long()
        prior = self._rates[torch.from_numpy(batch.periods)[:, None, None], sources]
        evidence = apply(network, batch.cubes).float()
        scores = evidence + prior.permute(0, 3, 1, 2).to(evidence.device)
        return scores.contiguous(), torch.from_numpy(batch.targets).to(evidence.device).long()

    def loss(
        self, network: nn.Module, rng: np.random.Generator, everything: bool
    ) -> tuple[Tensor, float]:
        batch = self._draw(self._anchors, self._batch, None if everything else False, rng)
        for factor in dict.fromkeys(self._cube.factors):
            if factor and factor.is_driver:
                channels = self._cube.channels_of(factor)
                batch.cubes[np.ix_(rng.random(self._batch) < BLINDED, channels)] = 0
        scores, targets = self._scores(network, batch)
        loss = functional.cross_entropy(scores, targets, ignore_index=NO_CLASS, reduction="sum")
        return loss / targets.numel(), math.nan

    @cached_property
    def _examined(self) -> list[Batch]:
        """Around watched cells; on a map too small to have any, around all."""
        anchors = self._anchors[self._watched[*self._anchors[:, 1:].T]]
        cells = min(WATCHED_CELLS, 2 * self._record.transitions.sum())
        rng, count = np.random.default_rng(0), math.ceil(cells / self._batch / self._side**2)
        pool, watched = (anchors, True) if len(anchors) else (self._anchors, None)
        return [self._draw(pool, self._batch, watched, rng) for _ in range(count)]

    @cached_property
    def _examined_cells(self) -> list[NDArray[np.uint8]]:
        pairs = [
            (own.sources[own.targets != NO_CLASS], own.targets[own.targets != NO_CLASS])
            for own in self._examined
        ]
        return [np.concatenate(each) for each in zip(*pairs, strict=True)]

    @torch.inference_mode()
    def _log_chances(self, network: nn.Module, batches: list[Batch]) -> Matrix:
        found = []
        for batch in batches:
            scores = self._scores(network, batch)[0].log_softmax(1).cpu().numpy()
            found.append(scores.swapaxes(0, 1)[:, batch.targets != NO_CLASS])
        return np.hstack(found)

    def watch(self, network: nn.Module) -> float:
        costs = as_costs(self._log_chances(network, self._examined)).T
        return mean_area(growth_curves(costs, *self._examined_cells))

    def contributions(self, network: nn.Module) -> Contributions:
        """A factor is shuffled by taking it from another square. The start map cannot be."""
        batches, shuffled = self._examined, {}
        others = [np.roll(own.cubes, 1, 0) for own in (*batches[1:], batches[0])]
        for factor in dict.fromkeys(self._cube.factors):
            if factor and factor != SHARES:
                swapped = self._cube.channels_of(factor)[:, None, None]
                mixed = [
                    own._replace(cubes=np.where(swapped, other, own.cubes))
                    for own, other in zip(batches, others, strict=True)
                ]
                shuffled[factor] = self._log_chances(network, mixed)
        intact = self._log_chances(network, batches)
        return Contributions.of(intact, shuffled, *self._examined_cells)
