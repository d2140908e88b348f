"""A classifier as a suitability model: it learns from a sample of cells and their features."""

from dataclasses import dataclass

import numpy as np

from gengdi.change.suitability.contributions import Contributions
from gengdi.change.suitability.features import (
    MapFeatures,
    Positions,
    driver_columns,
    driver_factors,
    map_factors,
)
from gengdi.change.suitability.interface import Reader, Record, log_rates
from gengdi.change.suitability.sample import draw_sample, sees_earlier
from gengdi.core import progress
from gengdi.land.maps import Land
from gengdi.learn.choice import Builder
from gengdi.learn.classifier import Classifier, Matrix
from gengdi.learn.encoding import Encoder
from gengdi.learn.importance import shuffled_scores
from gengdi.runtime.state import stateful
from gengdi.runtime.tiles import Tile

MAX_SET_ASIDE = 15_000


@stateful(
    "change.by_cell",
    classifier="classifier",
    encoder="encoder",
    uses_earlier_map="with_earlier",
    sampled_log_rates="sampled_log_rates",
    contributions="contributions",
)
@dataclass(frozen=True)
class ByCell:
    classifier: Classifier
    encoder: Encoder
    with_earlier: bool
    sampled_log_rates: Matrix
    """Per target (row) and source (column)."""
    contributions: Contributions

    @classmethod
    def learn(cls, record: Record, build: Builder) -> "ByCell":
        land, seed, classes = record.land, record.seed, len(record.land.legend)
        sample = draw_sample(record)
        counts = np.zeros((len(record.outcomes), classes, classes), np.int64)
        np.add.at(counts, (sample.period, sample.source, sample.target), 1)
        log_prior = log_rates(counts)[sample.period, sample.source].T
        drivers = driver_factors(land.drivers)
        encoder = Encoder(sample.driver_columns, [categorical for _, categorical in drivers])
        encoded = encoder.encode(sample.driver_columns, len(sample.source))
        features = np.vstack([sample.map_features, encoded])
        factors = map_factors(classes, sees_earlier(land))
        factors += encoder.per_feature(factor for factor, _ in drivers)

        # Importance is measured on cells that the model has not seen, unless there are few.
        order = np.random.default_rng(seed).permutation(len(sample.source))
        spare = min(len(order) // 20, MAX_SET_ASIDE) if len(order) > 20_000 else 0
        taught, aside = np.sort(order[spare:]), order[: spare or None]
        model = build(seed, factors)
        with progress.task("Training"):
            model.fit(features.take(taught, axis=1), sample.target[taught], log_prior[:, taught])
            strata = sample.period[aside] * classes + sample.source[aside]
            scores = shuffled_scores(
                model, features[:, aside], log_prior[:, aside], factors, strata, seed
            )
        contributions = Contributions.of(*scores, sample.source[aside], sample.target[aside])
        sampled = log_rates(counts.sum(axis=0)).T.copy()
        return cls(model, encoder, sees_earlier(land), sampled, contributions)

    def features(self, land: Land, tile: Tile) -> Reader:
        *earlier, start = land.maps.values()
        width = len(map_factors(len(land.legend), self.with_earlier))
        maps = MapFeatures(tile, start, earlier, len(land.legend), self.with_earlier)
        drivers = [each.ravel() for each in driver_columns(land, tile)]

        def read(rows: Positions, columns: Positions) -> Matrix:
            features = np.empty((width + sum(self.encoder.widths), len(rows)), np.float32)
            maps.write(rows, columns, features[:width])
            cells = rows * tile.shape[1] + columns
            self.encoder.write([each[cells] for each in drivers], features[width:])
            return features

        return read

    def reader(self, land: Land, tile: Tile) -> Reader:
        features, sources = self.features(land, tile), land.last[tile.window]
        return lambda *at: self.classifier.decision_function(
            features(*at), self.sampled_log_rates.take(sources[at], axis=1)
        )
