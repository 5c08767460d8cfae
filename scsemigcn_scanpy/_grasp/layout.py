"""The shape of each final latent: `centres` for its classes, and `filters` for what it keeps of the residual."""

import numpy as np
from scipy import linalg

from .moments import PRIOR_CELLS, Arrays, class_means, matrix_power, regular, scatter

# z_group keeps this many directions of variation inside each group.
GROUP_DETAIL = 8
# How far the groups' centres are from the origin, in units of the spread inside a group before filtering.
GROUP_SPREAD = 8.0
GROUP_WHITENING = 0.9
# An axis that varies this many times more than noise in every group begins to leave z_group, and is gone.
SHARED_FROM, SHARED_AT = 5.0, 10.0
# A group of this many cells has half a say in which axes those are.
HALF_SAY_CELLS = 100
# The length of z_unknown: about that of z_group's detail, so that the two can be joined.
UNKNOWN_SIZE = 0.7


def unknown_layout(residual: np.ndarray) -> Arrays:
    return {"filters": np.eye(residual.shape[1])[None] * UNKNOWN_SIZE / _size(residual)}


def attribute_layout(
    raw: np.ndarray, residual: np.ndarray, posterior: np.ndarray, families: np.ndarray
) -> Arrays:
    """For batch or condition. Each class is placed relative to the mean of its family."""
    means = class_means(raw, posterior)
    members = (families[:, None] == families) * (posterior.sum(0) + 1e-6)
    centres = means - members @ means / members.sum(1, keepdims=True)
    size = np.hypot(_size(centres), _size(residual))
    return {"filters": np.eye(residual.shape[1])[None] / size, "centres": centres / size}


def group_layout(raw: np.ndarray, residual: np.ndarray, posterior: np.ndarray) -> Arrays:
    sizes = posterior.sum(0)
    scatters = np.stack([scatter(residual, weight) for weight in posterior.T])
    return {
        "filters": _specific_filters(scatters, sizes) / _size(residual),
        "centres": _evened_centres(class_means(raw, posterior), sizes),
    }


def _evened_centres(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Whiten the class means most of the way, so that close and rare types stand apart but near stays near."""
    shares = (sizes + PRIOR_CELLS) / (sizes + PRIOR_CELLS).sum()
    centres = means - shares @ means
    centres = centres @ matrix_power(regular(centres.T * shares @ centres), -GROUP_WHITENING / 2)
    return centres * GROUP_SPREAD / (np.sqrt(shares @ np.square(centres).sum(1)) + 1e-6)


def _specific_filters(scatters: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each group, keep the directions in which it varies more than the others, by the share it adds.

    Subtypes vary in one group and so stay in z_group. A factor that acts on all groups does not, but it moves
    somewhat different genes in each, so whatever its score predicts is taken out first.
    """
    total = regular(scatters.sum(0))
    pooled = total / sizes.sum()
    shared, strengths = _shared_axes(scatters, sizes, pooled)
    filters = []
    for part, size in zip(scatters, sizes, strict=True):
        others = (total - part + PRIOR_CELLS * pooled) / (sizes.sum() - size + PRIOR_CELLS)
        own = (part + PRIOR_CELLS * others) / (size + PRIOR_CELLS)
        rest = np.eye(len(own)) - shared * strengths @ np.linalg.solve(
            shared.T @ own @ shared, shared.T @ own
        )
        ratios, axes = linalg.eigh(rest.T @ own @ rest, others)
        gains = 1 - 1 / np.maximum(ratios, 1.05)
        gains[:-GROUP_DETAIL] = 0
        filters.append(rest @ (axes * gains) @ axes.T @ others)
    return np.stack(filters)


def _shared_axes(
    scatters: np.ndarray, sizes: np.ndarray, pooled: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The axes along which all groups vary, and how clearly, up to 1.

    The harmonic mean of the groups' covariances is large only where each of them is.
    """
    width = len(pooled)
    noise = np.median(np.linalg.eigvalsh(pooled)) * np.eye(width)
    precisions = np.linalg.inv((scatters + width * noise) / (sizes + width)[:, None, None])
    inverses, axes = np.linalg.eigh(np.average(precisions, 0, sizes / (sizes + HALF_SAY_CELLS)))
    strengths = np.interp(np.median(inverses) / inverses, [SHARED_FROM, SHARED_AT], [0, 1])
    return axes[:, strengths > 0], strengths[strengths > 0]


def _size(points: np.ndarray) -> float:
    return float(np.sqrt(np.square(points).sum(1).mean())) + 1e-6
