"""Closed-form removal of what the alignment loss leaves.

A stratum is one combination of the covariates. Each raw latent h becomes

    z = sum_c p(c) centre_c + sum_g p(g) steady(sum_s p(s) (h - mean_s) transport_s) filter_g

where c runs over the classes of the latent's own covariate. The transport gives every stratum one covariance,
so the residual says little about any covariate. Each p comes from a discriminator, never from a label.
"""

from collections.abc import Mapping

import numpy as np

from . import layout
from .moments import NEGLIGIBLE, PRIOR_CELLS, Arrays, matrix_power, regular, scatter, transport

# Smaller strata than these lose only their additive effects.
MOST_STRATA = 512
UNKNOWN_WIDTH = 16


def fit_matching(raw: Arrays, posteriors: Arrays, identity: str, families: Arrays) -> dict[str, Arrays]:
    """The maps of each latent. `families` numbers the levels of a covariate that are compared only with each other."""
    cells = np.column_stack([p.argmax(1) for p in posteriors.values()])
    strata, sizes = np.unique(cells, axis=0, return_counts=True)
    strata = strata[np.argsort(-sizes, kind="stable")[:MOST_STRATA]]
    group_of = strata[:, list(posteriors).index(identity)]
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
        maps |= _transports(residual @ basis, weights, group_of * (name == identity))
        matched = _residual(maps, latent, posteriors)
        if name in (identity, "unknown"):
            maps["whitening"] = matrix_power(regular(matched.T @ matched / len(matched)), -0.5)
            matched = _steadied(matched, maps["whitening"])
        if name == "unknown":
            maps |= layout.unknown_layout(matched)
        elif name == identity:
            maps |= layout.group_layout(latent, matched, posteriors[name])
        else:
            family = families.get(name, np.zeros(posteriors[name].shape[1], int))
            maps |= layout.attribute_layout(latent, matched, posteriors[name], family)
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
        shares = posteriors[name] if len(maps["filters"]) > 1 else np.ones((len(latent), 1))
        final = np.zeros_like(residual)
        for share, keep in zip(shares.T, maps["filters"], strict=True):
            rows = np.flatnonzero(share > NEGLIGIBLE)
            final[rows] += (share[rows, None] - NEGLIGIBLE) * (residual[rows] @ keep)
        latents[name] = final + posteriors[name] @ maps["centres"] if name in posteriors else final
    return latents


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
    """Bring residuals to about one length, since strata of one covariance still differ in their tails."""
    return residual / np.sqrt(np.square(residual @ whitening).mean(1, keepdims=True) + 0.05)


def _design(posteriors: Arrays) -> np.ndarray:
    return np.hstack(list(posteriors.values()))


def _stratum_weights(posteriors: Arrays, strata: np.ndarray) -> np.ndarray:
    weights = np.ones((len(strata), len(next(iter(posteriors.values())))), np.float32)
    for posterior, levels in zip(posteriors.values(), strata.T, strict=True):
        weights *= posterior.T[levels]
    return np.maximum(weights - NEGLIGIBLE, 0)


def _transports(residual: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> Arrays:
    """Shifts and maps that give the strata of one target a zero mean and their pooled covariance."""
    sizes = weights.sum(1)
    shifts = weights @ residual / (sizes[:, None] + 1)
    scatters = np.stack(
        [scatter(residual, weight, shift) for weight, shift in zip(weights, shifts, strict=True)]
    )
    pooled = regular(residual.T @ residual / len(residual))
    maps = []
    for own, size, target in zip(scatters, sizes, targets, strict=True):
        peers = targets == target
        goal = (scatters[peers].sum(0) + PRIOR_CELLS * pooled) / (sizes[peers].sum() + PRIOR_CELLS)
        # A few cells tell the overall spread long before they tell its shape.
        spread = (np.trace(own) / np.trace(goal) + PRIOR_CELLS) / (size + PRIOR_CELLS)
        maps.append(transport((own + PRIOR_CELLS * spread * goal) / (size + PRIOR_CELLS), goal))
    return {"shifts": shifts, "transports": np.stack(maps)}
