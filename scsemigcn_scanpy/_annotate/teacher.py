"""Soft pseudo labels: a regularised linear vote, then a mixture model that learns from unlabelled cells.

Every function fits several models at once, one for each row of `weights`, which makes cross-validation cheap.
"""

import torch

# How much of a cell's features comes from its neighbours, in the vote and in the mixture.
VOTE_SMOOTHING, MIXTURE_SMOOTHING = 0.3, 0.2
# The two models' shares of the score. Left alone, a mixture drifts from types to clusters.
VOTE_SHARE, MIXTURE_SHARE = 0.75, 0.5
RIDGE = 0.01
# What an unlabelled cell counts for, next to a labelled one.
UNLABELLED_WEIGHT = 0.1
SHRINKAGE = 0.2
ROUNDS = 10
# A type may be labelled at this many times the usual rate before its labels count less.
USUAL_RATE = 2


class Teacher:
    """Built from the reduced cells, their product with the graph, and their supervision as cells by classes."""

    def __init__(self, own: torch.Tensor, smooth: torch.Tensor, given: torch.Tensor) -> None:
        self.labelled = given.sum(1) > 0
        voting = torch.lerp(own, smooth, VOTE_SMOOTHING)
        self.label_weights = label_weights(voting, given)
        self.given = given[self.labelled] * self.label_weights
        weights = self.given.sum(1)
        self.voting = _with_intercept(voting - weights @ voting[self.labelled] / weights.sum())
        mixed = torch.lerp(own, smooth, MIXTURE_SMOOTHING)
        self.mixed = mixed - mixed.mean(0)

    def __call__(self, weights: torch.Tensor) -> torch.Tensor:
        """Scores as models x cells x classes. `weights` is models x cells, and 0 hides a label."""
        given = weights[:, self.labelled, None] * self.given
        vote = self.voting @ logistic_regression(self.voting[self.labelled], given, RIDGE)
        guessed = UNLABELLED_WEIGHT * (1 - weights[:, :, None])
        # The weight of a cell is the same in every round, and so is the cells' second moment.
        total = guessed.clone()
        total[:, self.labelled] += given.sum(2, keepdim=True)
        moment = torch.stack([self.mixed.T @ (self.mixed * w) for w in total])
        scores = 2 * vote
        for _ in range(ROUNDS):
            members = probabilities(scores).mul_(guessed)
            members[:, self.labelled] += given
            slopes, offsets, log_shares = gaussian_classes(self.mixed, members, moment, SHRINKAGE)
            scores = (self.mixed @ slopes).add_(offsets).mul_(MIXTURE_SHARE).add_(log_shares)
            scores.add_(vote, alpha=VOTE_SHARE)
        return scores


def label_weights(features: torch.Tensor, given: torch.Tensor) -> torch.Tensor:
    """What a label of each class counts for: 1, unless the class has far more labels than its cells account for.

    The cells of each class are counted by a vote in which all classes weigh the same.
    """
    labelled, counts = given.sum(1) > 0, given.sum(0).clamp(min=1e-6)
    features, typical = _with_intercept(features - features.mean(0)), counts.median()
    slopes = logistic_regression(
        features[labelled], (given[labelled] * typical / counts)[None], RIDGE, steps=20
    )[0]
    cells = counts + probabilities(features[~labelled] @ slopes).sum(0)
    rates, order = (counts / cells).sort()
    say = cells[order].sqrt().cumsum(0)
    usual = rates[(say < say[-1] / 2).sum()]
    return torch.maximum((USUAL_RATE * usual * cells / counts).square(), typical / counts).clamp(max=1)


def _with_intercept(features: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.pad(features, (0, 1), value=1.0)


def logistic_regression(
    features: torch.Tensor, given: torch.Tensor, ridge: float, steps: int = 40
) -> torch.Tensor:
    """Coefficients that minimise cross-entropy plus `ridge / 2` times their squared length.

    `given` is each label's weight, as models x cells x classes. Classes are reweighted by the square root of
    their rarity. The steps use a fixed bound on the curvature, with momentum, and so need no line search.
    """
    sizes = given.sum(1, keepdim=True).clamp(min=1e-6)
    given = given * (sizes.rsqrt() * sizes.sum(2, keepdim=True) / sizes.sqrt().sum(2, keepdim=True))
    weight = given.sum(2, keepdim=True)
    identity = torch.eye(features.shape[1], device=features.device)
    inverse = torch.linalg.inv((features.T @ (features * weight) / 2 + ridge * identity).double()).float()
    current = ahead = features.new_zeros(len(given), features.shape[1], given.shape[2])
    for step in range(steps):
        residual = probabilities(features @ ahead).mul_(weight).sub_(given)
        previous, current = current, ahead - inverse @ (features.T @ residual).add_(ahead, alpha=ridge)
        ahead = torch.lerp(current, previous, -step / (step + 3))
    return current


def gaussian_classes(
    features: torch.Tensor, members: torch.Tensor, moment: torch.Tensor, shrinkage: float
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Slopes and offsets of the log densities of Gaussians that share a covariance, and their log priors."""
    sizes = members.sum(1, keepdim=True).clamp(min=1e-6)
    sums = features.T @ members
    means = sums / sizes
    covariance = (moment - sums @ means.mT) / sizes.sum(2, keepdim=True)
    level = covariance.diagonal(dim1=1, dim2=2).mean(1).clamp(min=1e-5)[:, None, None]
    identity = torch.eye(features.shape[1], device=features.device)
    slopes = torch.linalg.solve(torch.lerp(covariance, level * identity, shrinkage), means)
    return slopes, (means * slopes).sum(1, keepdim=True) / -2, sizes.log()


def probabilities(scores: torch.Tensor) -> torch.Tensor:
    """Softmax over the last axis, with a floor: numbers too small for float32 slow a CPU down a hundredfold."""
    odds = (scores - scores.amax(-1, keepdim=True)).clamp_(min=-30).exp_()
    return odds.div_(odds.sum(-1, keepdim=True))
