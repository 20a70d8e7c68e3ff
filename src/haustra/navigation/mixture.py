"""Gaussian mixture regression: many local linear models, each of which also knows what it has seen.

So one pass gives an estimate, its spread, and a novelty score.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

RIDGE = 0.2  # Added to each feature's variance, in the features' own scale.
OVERLAP = 12.0  # The squared distance over which a sample's weight in a component fades.
TAILS = 8.0  # Degrees of freedom: a Student's t forgives one odd feature.
TEMPERATURE = 6.0  # Neighbouring components are blended, so that the estimate does not jump between them.


class MixtureOutput(NamedTuple):
    mean: np.ndarray
    spread: float
    """The standard deviation of the first output."""
    novelty: float
    """The mean squared Mahalanobis distance from the components that explain the input."""


def soft_assignments(places: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """(components, samples) responsibilities, from k-means on where the samples lie."""
    some = places[random.choice(len(places), min(len(places), 100 * count), replace=False)]
    centres = kmeans2(some, some[:count], iter=15, minit="matrix")[0]
    distances = cdist(centres, places, "sqeuclidean").astype(np.float32)
    responsibilities = np.exp((distances.min(axis=0) - distances) / OVERLAP)
    responsibilities /= responsibilities.sum(axis=0)
    return responsibilities * (responsibilities > 0.01)


def fit_mixture(
    inputs: np.ndarray, outputs: np.ndarray, responsibilities: np.ndarray
) -> dict[str, np.ndarray]:
    size, parts = inputs.shape[1], []
    for weight in responsibilities[np.count_nonzero(responsibilities, axis=1) > 1]:
        own = np.flatnonzero(weight)
        joint = np.hstack([inputs[own], outputs[own]])
        mean = np.average(joint, axis=0, weights=weight[own])
        covariance = np.cov(joint.T, aweights=weight[own], bias=True)
        whiten = np.linalg.inv(np.linalg.cholesky(covariance[:size, :size] + RIDGE * np.eye(size)))
        gain = whiten @ covariance[:size, size:]
        variance = covariance[size, size] - gain[:, 0] @ gain[:, 0]
        parts.append(
            (mean[:size], mean[size:], whiten, gain, variance, np.log([weight.sum(), *np.diag(whiten)]).sum())
        )
    names = ("input_mean", "output_mean", "whiten", "gain", "variance", "log_weight")
    return {
        name: np.array(part, np.float32) for name, part in zip(names, zip(*parts, strict=True), strict=True)
    }


def predict(mixture: Mapping[str, np.ndarray], inputs: np.ndarray) -> MixtureOutput:
    white = np.matvec(mixture["whiten"], inputs.astype(np.float32) - mixture["input_mean"])
    distances = np.vecdot(white, white)
    fit = (mixture["log_weight"] - (TAILS + len(inputs)) / 2 * np.log1p(distances / TAILS)) / TEMPERATURE
    fit -= fit.max()
    (near,) = (fit > -8).nonzero()
    weights, distances = np.exp(fit.take(near)), distances.take(near)
    weights /= weights.sum()
    means, gains = mixture["output_mean"].take(near, 0), mixture["gain"].take(near, 0)
    outputs = means + np.vecmat(white.take(near, 0), gains)
    mean = weights @ outputs
    variances = mixture["variance"].take(near) * (TAILS + distances) / (TAILS + len(inputs))
    spread = math.sqrt(abs(weights @ (variances + (outputs[:, 0] - mean[0]) ** 2)))
    return MixtureOutput(mean, spread, float(weights @ distances))
