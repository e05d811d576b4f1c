"""Estimates a translation's chrF by a linear regression that is fitted on the dev set."""

import math
from collections.abc import Sequence
from typing import NamedTuple

lazy import numpy as np

FEATURE_NAMES = ("score", "length_mismatch", "unknown_words", "split_words", "source_length", "output_length")
MIN_CALIBRATION_LINES = 30
_RIDGE_PENALTY = 3.0  # on standardized features


class Calibration(NamedTuple):
    intercept: float
    weights: tuple[float, ...]  # in the order of FEATURE_NAMES

    def predict(self, features: Sequence[float]) -> float:
        """Return the estimated chrF, from 0 to 1."""
        return min(max(self.intercept + math.sumprod(self.weights, features), 0.0), 1.0)

    def to_json(self) -> dict[str, float]:
        return {"intercept": self.intercept, **dict(zip(FEATURE_NAMES, self.weights, strict=True))}


def parse_calibration(stored: dict[str, float] | None) -> Calibration | None:
    """Return the calibration that `to_json` has `stored`. Raises ValueError if a value is not a finite number."""
    if stored is None:
        return None
    intercept, *weights = values = [float(stored[name]) for name in ("intercept", *FEATURE_NAMES)]
    if not all(map(math.isfinite, values)):
        raise ValueError(f"calibration {values} is not finite")
    return Calibration(intercept, tuple(weights))


def compute_features(
    source: Sequence[str], output: Sequence[str], score: float, unknown_fraction: float
) -> tuple[float, ...]:
    """Return the values of FEATURE_NAMES for the subwords `source` and `output`, which has the search's `score`."""
    source_length = max(len(source), 1)
    return (
        math.exp(score) if score <= 0 else score / 100,  # a log-probability, or under MBR an expected chrF
        abs(math.log(max(len(output), 1) / source_length)),
        unknown_fraction,
        sum(subword.endswith("@@") for subword in source) / source_length,
        math.log(source_length),
        math.log(max(sum(map(len, output)), 1)),
    )


def fit_calibration(features: Sequence[Sequence[float]], chrf_scores: Sequence[float]) -> Calibration | None:
    """Return the ridge regression of `chrf_scores`, from 0 to 1, on `features`; None for too few lines."""
    if len(features) < MIN_CALIBRATION_LINES:
        return None
    inputs, targets = np.array(features), np.array(chrf_scores)
    means, deviations = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-3)
    standardized = (inputs - means) / deviations
    gram = standardized.T @ standardized + _RIDGE_PENALTY * np.eye(len(FEATURE_NAMES))
    weights = np.linalg.solve(gram, standardized.T @ (targets - targets.mean())) / deviations
    return Calibration(round(float(targets.mean() - weights @ means), 6), tuple(np.round(weights, 6).tolist()))
