"""Closed-form removal of what the alignment loss leaves.

A stratum is one combination of batch, group and condition. Each raw latent h becomes

    z = sum_c p(c) centre_c + sum_g p(g) sum_s p(s) (h - mean_s) transport_s filter_g

where c runs over the classes of the latent's own attribute. The transport gives every stratum one covariance,
so the residual says little about any attribute. Each p comes from a discriminator, never from a label.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from scipy import linalg

Arrays: TypeAlias = dict[str, np.ndarray]

MOST_STRATA = 512
# A covariance is shrunk towards its target as if by this many more cells.
PRIOR_CELLS = 5
UNKNOWN_WIDTH = 16
# z_group keeps this many directions of variation inside each group.
GROUP_DETAIL = 8
# How far the groups' centres are from the origin, in units of the spread inside a group before filtering.
GROUP_SPREAD = 8.0
GROUP_EVEN = 0.25
UNKNOWN_SIZE = 0.7
NEGLIGIBLE = 1e-3
SHORT = 0.05
GAMMA = 1
WA=1
TEMP=1


def fit_matching(raw: Arrays, posteriors: Arrays, families: np.ndarray) -> dict[str, Arrays]:
    """The maps of each latent. Batches of one of the `families` are compared only with each other."""
    cells = np.column_stack([p.argmax(1) for p in posteriors.values()])
    strata, sizes = np.unique(cells, axis=0, return_counts=True)
    strata = strata[np.argsort(-sizes, kind="stable")[:MOST_STRATA]]
    group_of = strata[:, list(posteriors).index("group")]
    design = _design(posteriors).astype(float)
    weights = _stratum_weights(posteriors, strata)
    fitted = {}
    for name, latent in raw.items():
        effects = np.linalg.solve(design.T @ design + 0.1 * np.eye(design.shape[1]), design.T @ latent)
        residual = latent - design @ effects
        basis = np.eye(latent.shape[1])
        if name == "unknown":
            basis = np.linalg.eigh(residual.T @ residual)[1][:, ::-1][:, :UNKNOWN_WIDTH]
        maps = {"strata": strata, "effects": effects, "basis": basis}
        maps |= _transports(residual @ basis, weights, group_of * (name == "group"))
        matched = _residual(maps, latent, posteriors)
        if name in ("group", "unknown"):
            maps["whitening"] = matrix_power(_regular(matched.T @ matched / len(matched)), -0.5)
            matched = _steadied(matched, maps["whitening"])
        if name == "group":
            maps["filters"] = _specific_filters(matched, posteriors[name]) / _size(matched)
            maps["centres"] = _group_centres(_class_means(latent, posteriors[name]), posteriors[name].sum(0))
        elif name == "unknown":
            maps["filters"] = np.eye(basis.shape[1])[None] * UNKNOWN_SIZE / _size(matched)
        else:
            family = families if name == "batch" else np.zeros(posteriors[name].shape[1], int)
            centres = _class_means(latent, posteriors[name])
            members = (family[:, None] == family) * (posteriors[name].sum(0) + 1e-6)
            centres = centres - members @ centres / members.sum(1, keepdims=True)
            size = np.hypot(_size(centres), _size(matched))
            maps["filters"], maps["centres"] = np.eye(len(basis))[None] / size, centres / size
        fitted[name] = {key: x if key == "strata" else x.astype(np.float32) for key, x in maps.items()}
    return fitted


def apply_matching(fitted: Mapping[str, Arrays], raw: Arrays, posteriors: Arrays) -> Arrays:
    """The final latents of any cells. Each depends on its own row alone."""
    latents = {}
    for name, latent in raw.items():
        maps = fitted[name]
        residual = _residual(maps, latent, posteriors)
        if "whitening" in maps:
            residual = _steadied(residual, maps["whitening"])
        shares = posteriors[name] if name == "group" else np.ones((len(latent), 1))
        final = np.zeros_like(residual)
        for share, keep in zip(shares.T, maps["filters"], strict=True):
            rows = np.flatnonzero(share > NEGLIGIBLE)
            final[rows] += (share[rows, None] - NEGLIGIBLE) * (residual[rows] @ keep)
        latents[name] = final + _soft(posteriors[name], name) @ maps["centres"] if name in posteriors else final
    return latents


def transport(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The symmetric map that turns one covariance into another and moves points least."""
    root = matrix_power(target, 0.5)
    return root @ matrix_power(root @ source @ root, -0.5) @ root


def matrix_power(covariance: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.maximum(values, 1e-14 * values[-1] + 1e-100) ** power) @ vectors.T


def _residual(maps: Arrays, latent: np.ndarray, posteriors: Arrays) -> np.ndarray:
    """Remove the additive effects, then correct for the stratum; an unseen stratum needs no entry."""
    residual = (latent - _design(posteriors) @ maps["effects"]) @ maps["basis"]
    matched = residual.copy()
    weights = _stratum_weights(posteriors, maps["strata"])
    for weight, shift, move in zip(weights, maps["shifts"], maps["transports"], strict=True):
        rows = np.flatnonzero(weight)
        matched[rows] += weight[rows, None] * ((residual[rows] - shift) @ move - residual[rows])
    return matched


def _steadied(residual: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Bring residuals to about one length. Strata of one covariance still differ in how noisy their worst cells are."""
    return residual / (np.square(residual @ whitening).mean(1, keepdims=True) + SHORT) ** (GAMMA / 2)


def _design(posteriors: Arrays) -> np.ndarray:
    return np.hstack(list(posteriors.values()))


def _stratum_weights(posteriors: Arrays, strata: np.ndarray) -> np.ndarray:
    weights = np.ones((len(strata), len(posteriors["group"])), np.float32)
    for posterior, levels in zip(posteriors.values(), strata.T, strict=True):
        weights *= posterior.T[levels]
    return np.maximum(weights - NEGLIGIBLE, 0)


def _transports(residual: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> Arrays:
    """Shifts and maps that give the strata of one target a zero mean and their pooled covariance."""
    sizes = weights.sum(1)
    shifts = weights @ residual / (sizes[:, None] + 1)
    scatters = np.stack(
        [_scatter(residual, weight, shift) for weight, shift in zip(weights, shifts, strict=True)]
    )
    pooled = _regular(residual.T @ residual / len(residual))
    maps = []
    for scatter, size, target in zip(scatters, sizes, targets, strict=True):
        peers = targets == target
        goal = (scatters[peers].sum(0) + PRIOR_CELLS * pooled) / (sizes[peers].sum() + PRIOR_CELLS)
        # A few cells tell the overall spread long before they tell its shape.
        spread = (np.trace(scatter) / np.trace(goal) + PRIOR_CELLS) / (size + PRIOR_CELLS)
        maps.append(transport((scatter + PRIOR_CELLS * spread * goal) / (size + PRIOR_CELLS), goal))
    return {"shifts": shifts, "transports": np.stack(maps)}


def _specific_filters(residual: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """For each group, keep the directions in which it varies more than the others, by the share it adds.

    Subtypes vary in one group and so stay in z_group; a factor that acts on all groups does not.
    """
    sizes = posterior.sum(0)
    scatters = [_scatter(residual, weight, np.zeros(1)) for weight in posterior.T]
    total = _regular(np.sum(scatters, axis=0))
    filters = []
    for scatter, size in zip(scatters, sizes, strict=True):
        others = (total - scatter + PRIOR_CELLS * total / sizes.sum()) / (sizes.sum() - size + PRIOR_CELLS)
        ratios, axes = linalg.eigh((scatter + PRIOR_CELLS * others) / (size + PRIOR_CELLS), others)
        gains = 1 - 1 / np.maximum(ratios, 1.05)
        gains[:-GROUP_DETAIL] = 0
        filters.append((axes * gains) @ axes.T @ others)
    return np.stack(filters)


def _soft(p, name):
    p = p ** (1 / TEMP) if name == "group" else p
    return p / p.sum(1, keepdims=True)


def _group_centres(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Spread the class means more evenly, keeping which are near which."""
    shares = (sizes + PRIOR_CELLS) / (sizes + PRIOR_CELLS).sum()
    u = shares**WA / (shares**WA).sum()
    centres = means - u @ means
    centres = centres @ matrix_power(_regular(centres.T * u @ centres), (GROUP_EVEN - 1) / 2)
    return centres * GROUP_SPREAD / (np.sqrt(shares @ np.square(centres).sum(1)) + 1e-6)


def _class_means(latent: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    return posterior.T.astype(float) @ latent / (posterior.sum(0)[:, None] + 1e-6)


def _scatter(points: np.ndarray, weight: np.ndarray, centre: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(weight > NEGLIGIBLE)
    centred = points[rows] - centre
    return (centred.T * weight[rows]) @ centred


def _regular(covariance: np.ndarray) -> np.ndarray:
    return covariance + (1e-4 * np.trace(covariance) / len(covariance) + 1e-12) * np.eye(len(covariance))


def _size(points: np.ndarray) -> float:
    return float(np.sqrt(np.square(points).sum(1).mean())) + 1e-6
