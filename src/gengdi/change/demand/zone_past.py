"""What a zone's own past adds to a model's view of where each flow will happen."""

from dataclasses import dataclass

import numpy as np

from gengdi.core.arrays import Floats
from gengdi.geo.zones import Zones
from gengdi.land.flows.projection import Projection, recency_weights

PRIOR_CELLS = 20  # A zone with fewer cells in a flow says little about that flow.
PRIOR_SHARE = 0.3
MIN_PAST_WEIGHT = 0.1  # The model has seen the recent change already.
RETURN_WEIGHT = 0.25


def shares_of(cells: Floats) -> Floats:
    """Each zone's part of each flow."""
    return cells / np.maximum(cells.sum(axis=0), 1e-100)


def _lift(observed: Floats, modelled_shares: Floats) -> Floats:
    """Observed over modelled cells, shrunk towards 1 for small zones."""
    modelled = modelled_shares * observed.sum(axis=0)
    prior = PRIOR_CELLS + PRIOR_SHARE * modelled
    return (observed + prior) / (modelled + prior)


@dataclass(frozen=True)
class ZonePast:
    """Its tables are by zone, source and target. The last zone is the land outside all others."""

    flows: Floats
    """The spans' mean, with most weight on the latest."""
    depletion: Floats
    latest: tuple[Floats, Floats] | None
    """The last span's flows, and those of the span before it."""
    lasting: Floats

    @classmethod
    def of(cls, projection: Projection, zones: Zones, year: int, lasting: Floats) -> "ZonePast":
        land, observed = projection.land, projection.spans(year)
        weights = recency_weights(observed, year - land.years[-1])
        earlier = [span for span in observed if span[1] == observed[-1][0]]
        counts = {
            span: land.cells_by_zone(zones, *(land.maps[date] for date in span)).astype(float)
            for span, weight in zip(observed, weights, strict=True)
            if weight > 1e-3 or span in earlier
        }
        flows = np.sum(
            [w * counts[span] for span, w in zip(observed, weights, strict=True) if span in counts],
            axis=0,
        )
        depletion = np.minimum(
            (land.cells_by_zone(zones, land.last) + 1) / (flows.sum(axis=2) + 1), 1
        )
        latest = (counts[observed[-1]], counts[earlier[0]]) if earlier else None
        return cls(flows, depletion[:, :, None], latest, lasting)

    def _weight(self, modelled_shares: Floats) -> Floats | float:
        """High where the zones kept their shares of a flow, and the model does not show them."""
        if self.latest is None:
            return MIN_PAST_WEIGHT
        last, before = map(shares_of, self.latest)
        drift, misfit = (abs(last - other).sum(axis=0) ** 2 for other in (before, modelled_shares))
        persistence = np.maximum(misfit - drift, 0) / (misfit + drift + 1e-12)
        return MIN_PAST_WEIGHT + (1 - MIN_PAST_WEIGHT) * persistence

    def factors(self, modelled: Floats) -> Floats:
        """What to multiply the model's expected flows by. Exchanged cells tend to come back."""
        shares = shares_of(modelled)
        onward = _lift(self.flows * self.depletion, shares) ** self._weight(shares)
        back = _lift(self.flows.mT, shares) ** (RETURN_WEIGHT * (1 - self.lasting))
        return np.where(np.eye(len(self.lasting), dtype=bool), 1, onward * back)
