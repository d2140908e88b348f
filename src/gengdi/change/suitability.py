"""Learning, from all periods, how likely each cell is to become each class."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengdi import progress
from gengdi.change.cars_kernel import STEPS_PER_NAT
from gengdi.change.features import Factor, MapFeatures, driver_columns, driver_factors, map_factors
from gengdi.change.memory import Memory
from gengdi.change.sample import draw_sample, sees_earlier
from gengdi.geo.land import ClassMap, Land, keep
from gengdi.geo.legend import NO_CLASS
from gengdi.geo.tiles import Tile, map_tiles
from gengdi.learn.choice import ModelChoice
from gengdi.learn.classifier import Classifier, Matrix, log_softmax
from gengdi.learn.encoding import Encoder
from gengdi.learn.importance import permutation_importance

CHUNK = 4096  # cells per call of the model: its features then stay in the processor's cache
MOST_SET_ASIDE = 15_000


def _log_rates(counts: NDArray[np.int64]) -> NDArray[np.float32]:
    """ln of each transition's share of its source class, with half a cell for those never seen."""
    return np.log((counts + 0.5) / (counts + 0.5).sum(axis=-1, keepdims=True)).astype(np.float32)


@dataclass(frozen=True)
class Suitability:
    land: Land
    model: Classifier
    encoder: Encoder
    sampled_log_rates: Matrix
    transitions: NDArray[np.int64]
    """Of the last period, among the cells that were learned from."""
    importance: dict[Factor, float]

    @classmethod
    def learn(
        cls, land: Land, choice: ModelChoice, seed: int, area: NDArray[np.bool_] | None = None
    ) -> "Suitability":
        """With `area`, what happened outside it stays unseen."""
        ends = [land.maps[year] for year in land.years[1:]]
        outcomes = ends if area is None else [keep(end, area) for end in ends]
        sample, classes = draw_sample(land, outcomes, seed), len(land.legend)

        counts = np.zeros((len(outcomes), classes, classes), np.int64)
        np.add.at(counts, (sample.period, sample.source, sample.target), 1)
        log_prior = _log_rates(counts)[sample.period, sample.source].T
        drivers = driver_factors(land.drivers)
        encoder = Encoder(sample.driver_columns, [categorical for _, categorical in drivers])
        encoded = np.empty((sum(encoder.widths), len(sample.source)), np.float32)
        encoder.write(sample.driver_columns, encoded)
        features = np.vstack([sample.map_features, encoded])
        factors = map_factors(classes, sees_earlier(land)) + [
            factor
            for (factor, _), width in zip(drivers, encoder.widths, strict=True)
            for _ in range(width)
        ]

        # Importance is measured on cells that the model has not seen, unless there are few.
        order = np.random.default_rng(seed).permutation(len(sample.source))
        spare = min(len(order) // 20, MOST_SET_ASIDE) if len(order) > 20_000 else 0
        taught, aside = np.sort(order[spare:]), order[: spare or None]
        model = choice.build(seed, factors)
        with progress.task(f"Training {choice.name}"):
            model.fit(features.take(taught, axis=1), sample.target[taught], log_prior[:, taught])
            importance = permutation_importance(
                model,
                features[:, aside],
                sample.target[aside],
                log_prior[:, aside],
                factors,
                sample.period[aside] * classes + sample.source[aside],
                seed,
            )
        transitions = land.cells(land.maps[land.years[-2]], outcomes[-1])
        return cls(land, model, encoder, _log_rates(counts.sum(axis=0)), transitions, importance)

    def next_period(self) -> NDArray[np.uint16]:
        """-ln of each cell's chance of becoming each class after the last map."""
        return self._predict(self.land.last, looks_ahead=True)

    def first_period(self, area: NDArray[np.bool_]) -> NDArray[np.uint16]:
        """The same for a part of the first map, from that map and the drivers alone."""
        return self._predict(self.land.maps[self.land.years[0]], looks_ahead=False, area=area)

    def _predict(
        self, start: ClassMap, looks_ahead: bool, area: NDArray[np.bool_] | None = None
    ) -> NDArray[np.uint16]:
        land, classes, with_earlier = self.land, len(self.land.legend), sees_earlier(self.land)
        earlier = list(land.maps.values())[:-1] if looks_ahead else []
        width = len(map_factors(classes, with_earlier))
        log_rates, sampled = _log_rates(self.transitions).T.copy(), self.sampled_log_rates.T.copy()

        def predict(tile: Tile) -> NDArray[np.uint16]:
            out = np.zeros((*tile.shape, classes), np.uint16)
            sources = start[tile.window]
            wanted = (sources != NO_CLASS) & (True if area is None else area[tile.window])
            cells = np.flatnonzero(wanted)
            if not len(cells):
                return out
            maps = MapFeatures(tile, start, earlier, classes, with_earlier)
            memory = Memory(land, tile, self.transitions, with_earlier) if looks_ahead else None
            drivers = [each.ravel() for each in driver_columns(land, tile)]
            for chunk in np.array_split(cells, -(-len(cells) // CHUNK)):
                features = np.empty((width + sum(self.encoder.widths), len(chunk)), np.float32)
                at = np.divmod(chunk, tile.shape[1])
                maps.write(*at, features[:width])
                self.encoder.write([each[chunk] for each in drivers], features[width:])
                source = sources[at]
                scores = self.model.evidence(features, sampled.take(source, axis=1))
                scores += log_rates.take(source, axis=1)
                if memory:
                    scores += memory.evidence(*at)
                steps = np.minimum(log_softmax(scores) * -STEPS_PER_NAT, 2**16 - 1)
                out.reshape(-1, classes)[chunk] = steps.T
            return out

        unsuitability = np.empty((*land.shape, classes), np.uint16)
        map_tiles(predict, land.shape, into=unsuitability, label="Scoring cells")
        return unsuitability
