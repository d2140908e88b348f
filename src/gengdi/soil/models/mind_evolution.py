"""The mind evolutionary algorithm (Sun et al. 1998): a search by competing subpopulations.

In similartaxis, each subpopulation scatters around its winner and follows a better one, until it is
mature. In dissimilation, a temporary subpopulation that beats a superior one takes its place, and
those released start afresh. The search ends when the best score stops rising.
"""

from collections.abc import Callable

import numpy as np

from gengdi.core.arrays import Floats

POPULATION, SUPERIOR, TEMPORARY = 200, 5, 5
GROUP = POPULATION // (SUPERIOR + TEMPORARY)
SCATTER = 0.15  # This first step size of similartaxis halves with each round without progress.
PATIENCE = 2
MAX_ROUNDS, MAX_GENERATIONS = 12, 10

Score = Callable[[Floats], Floats]
"""Scores a whole population, one individual per row. Higher is better."""


def _winners(score: Score, count: int, size: int, rng: np.random.Generator) -> Floats:
    """The best of a population that is drawn uniformly from -1 to 1."""
    population = rng.uniform(-1, 1, (POPULATION, size))
    return population[np.argsort(-score(population))[:count]]


def similartaxis(score: Score, winners: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each subpopulation's winner at maturity, and its score."""
    winners, scores, stalls = winners.copy(), score(winners), np.zeros(len(winners))
    for _ in range(MAX_ROUNDS):
        immature = np.flatnonzero(stalls < PATIENCE)
        if not len(immature):
            break
        steps = rng.standard_normal((len(immature), GROUP, winners.shape[1]))
        groups = winners[immature, None] + steps * (SCATTER / 2 ** stalls[immature, None, None])
        group_scores = score(groups.reshape(-1, winners.shape[1])).reshape(len(immature), GROUP)
        better = group_scores.max(1) > scores[immature]
        winners[immature[better]] = groups[better, group_scores.argmax(1)[better]]
        scores[immature[better]] = group_scores.max(1)[better]
        stalls[immature] = np.where(better, 0, stalls[immature] + 1)
    return winners, scores


def evolve(score: Score, size: int, rng: np.random.Generator) -> Floats:
    """The best individual, which is a vector of `size` numbers."""
    winners, best_score = _winners(score, SUPERIOR + TEMPORARY, size, rng), -np.inf
    for _ in range(MAX_GENERATIONS):
        winners, scores = similartaxis(score, winners, rng)
        superior = winners[np.argsort(-scores)[:SUPERIOR]]
        if scores.max() <= best_score:
            break
        best_score = scores.max()
        winners = np.vstack([superior, _winners(score, TEMPORARY, size, rng)])
    return superior[0]
