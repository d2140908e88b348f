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
SCATTER = 0.15  # of the first round of similartaxis; it narrows as a subpopulation matures
PATIENCE = 2
MAX_ROUNDS, MAX_GENERATIONS = 12, 10

Score = Callable[[Floats], Floats]
"""Scores a whole population, one individual per row. Higher is better."""


def _winners(score: Score, count: int, size: int, rng: np.random.Generator) -> Floats:
    """The best of a population that is spread evenly over -1..1."""
    population = rng.uniform(-1, 1, (POPULATION, size))
    return population[np.argsort(-score(population))[:count]]


def similartaxis(score: Score, winners: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each subpopulation's winner at maturity, and its score."""
    winners, scores, stalls = winners.copy(), score(winners), np.zeros(len(winners))
    for _ in range(MAX_ROUNDS):
        young = np.flatnonzero(stalls < PATIENCE)
        if not len(young):
            break
        steps = rng.standard_normal((len(young), GROUP, winners.shape[1]))
        groups = winners[young, None] + steps * (SCATTER / 2 ** stalls[young, None, None])
        found = score(groups.reshape(-1, winners.shape[1])).reshape(len(young), GROUP)
        better = found.max(1) > scores[young]
        winners[young[better]] = groups[better, found.argmax(1)[better]]
        scores[young[better]] = found.max(1)[better]
        stalls[young] = np.where(better, 0, stalls[young] + 1)
    return winners, scores


def evolve(score: Score, size: int, rng: np.random.Generator) -> Floats:
    """The best individual found, of `size` numbers."""
    winners, record = _winners(score, SUPERIOR + TEMPORARY, size, rng), -np.inf
    for _ in range(MAX_GENERATIONS):
        winners, scores = similartaxis(score, winners, rng)
        superior = winners[np.argsort(-scores)[:SUPERIOR]]
        if scores.max() <= record:
            break
        record = scores.max()
        winners = np.vstack([superior, _winners(score, TEMPORARY, size, rng)])
    return superior[0]
