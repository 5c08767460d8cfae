"""A population's markers beside those of the type that it is called.

Each side is a contrast with the other types of its own batch, so whatever a batch does to a gene cancels.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from .populations import Populations
from .profiles import Profiles

MARKERS = 30
# Another type counts half once the batch has this many cells of it.
HALF_WEIGHT_CELLS = 10
# The known types stand in for this many other types of the batch. They are all that a sorted sample has.
PRIOR_TYPES = 0.3


@dataclass(frozen=True)
class Markers:
    # Populations by genes: how far each gene stands out in the population, and in its type.
    observed: np.ndarray
    expected: np.ndarray
    # The share of the type's top markers that the population lacks.
    lost: np.ndarray
    # 1 - cosine of the two sets of markers. It also sees those that the population has and the type lacks.
    mismatch: np.ndarray
    # Populations by populations: the weight of each in the other's contrast.
    others: np.ndarray
    # Their squared distance beyond noise, in units of that between the first's type and the other types.
    distances: np.ndarray


def compare_markers(populations: Populations, profiles: Profiles, types: Profiles) -> Markers:
    calls, same = populations.calls, populations.same_call
    others = (
        populations.batches @ populations.batches.T * populations.sizes * (1 - calls @ calls.T) ** 2 * ~same
    )
    others /= others @ same + HALF_WEIGHT_CELLS
    rest = (1 - calls) ** 2 * (calls < calls.max(1, keepdims=True)) + 1e-6
    background = PRIOR_TYPES * (rest / rest.sum(1, keepdims=True)) @ types.mean

    def contrast(means: np.ndarray) -> np.ndarray:
        return means - (others @ means + background) / (others.sum(1, keepdims=True) + PRIOR_TYPES)

    observed, expected = contrast(profiles.mean), contrast(calls @ types.mean)
    clear = np.maximum(expected - 2 * np.sqrt(calls**2 @ types.error**2), 0)
    top = np.argpartition(-clear, min(MARKERS, clear.shape[1] - 1), axis=1)[:, :MARKERS]
    wanted, found = (np.take_along_axis(x, top, 1) for x in (clear, observed + profiles.error))
    lost = (wanted * np.clip(wanted - found, 0, wanted)).sum(1) / (np.square(wanted).sum(1) + 1e-12)
    # Squares, so that a few strong markers outweigh many weak ones.
    first, second = np.maximum(observed - profiles.error, 0) ** 2, clear**2
    cosine = (first * second).sum(1) / (
        np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1) + 1e-12
    )
    noise = np.square(profiles.error).sum(1)
    distances = euclidean_distances(profiles.mean, squared=True) - noise - noise[:, None]
    distances = np.clip(distances / (np.square(expected).sum(1, keepdims=True) + 1e-12), 0, 1)
    return Markers(observed, expected, lost, 1 - cosine, others, distances)
