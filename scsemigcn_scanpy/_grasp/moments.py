"""Weighted means and covariances, and the maps between them."""

from typing import TypeAlias

import numpy as np

Arrays: TypeAlias = dict[str, np.ndarray]

# An estimate is shrunk towards its prior as if by this many more cells.
PRIOR_CELLS = 5
# Smaller probabilities are skipped.
NEGLIGIBLE = 1e-3


def class_means(latent: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    return posterior.T.astype(float) @ latent / (posterior.sum(0)[:, None] + 1e-6)


def scatter(points: np.ndarray, weight: np.ndarray, centre: np.ndarray | float = 0.0) -> np.ndarray:
    rows = np.flatnonzero(weight > NEGLIGIBLE)
    centred = points[rows] - centre
    return (centred.T * weight[rows]) @ centred


def regular(covariance: np.ndarray) -> np.ndarray:
    return covariance + (1e-4 * np.trace(covariance) / len(covariance) + 1e-12) * np.eye(len(covariance))


def matrix_power(covariance: np.ndarray, power: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.maximum(values, 1e-14 * values[-1] + 1e-100) ** power) @ vectors.T


def transport(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The symmetric map that turns one covariance into another and moves points least."""
    root = matrix_power(target, 0.5)
    return root @ matrix_power(root @ source @ root, -0.5) @ root
