"""Confidence intervals and paired differences, by drawing whole patients."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

DRAWS = 500
FEWEST_CASES = 10  # With fewer groups, a percentile interval is much too narrow.

Statistic = Callable[[np.ndarray], float | np.ndarray]
"""A figure, from how often each item counts."""


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. None is undefined."""

    value: float | None
    low: float | None
    high: float | None


def bootstrap(
    statistics: Mapping[str, Statistic], groups: Sequence[str], seed: int = 0
) -> dict[str, Estimate]:
    """Percentile intervals from drawing whole groups, since one patient's frames are not independent."""
    names, group_of = np.unique(groups, return_inverse=True)
    counts = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), DRAWS)
    estimates = {}
    for name, statistic in statistics.items():
        value = defined(statistic(np.ones(len(groups))))
        drawn = np.array(
            [statistic(count[group_of]) for count in counts if value is not None and len(names) > 1]
        )
        drawn = drawn[np.isfinite(drawn)]
        low, high = np.percentile(drawn, [2.5, 97.5]).tolist() if len(drawn) else (None, None)
        estimates[name] = Estimate(value, low, high)
    return estimates


def differences(first: Mapping[str, Statistic], second: Mapping[str, Statistic]) -> dict[str, Statistic]:
    """First minus second, on the same draw."""

    def paired(name: str) -> Statistic:
        return lambda weights: first[name](weights) - second[name](weights)

    return {name: paired(name) for name in first if name in second}


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float(values @ weights.astype(float) / weights.sum()) if weights.sum() else np.nan


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """Of the finite values. The weights are counts."""
    counted = np.repeat(values, (weights * np.isfinite(values)).astype(int))
    return float(np.median(counted)) if len(counted) else np.nan


def defined(value: float | np.ndarray) -> float | None:
    return float(value) if math.isfinite(value) else None


def with_few_cases(
    figures: Iterable[str], groups: Sequence[str], polyps: np.ndarray, clear: np.ndarray
) -> list[str]:
    """The figures that rest on so few groups that their intervals cannot be trusted.

    `polyps` and `clear` mark the items that have a polyp, and those that are known to have none.
    """
    with_polyps, with_clear = (len(set(compress(groups, marked))) for marked in (polyps, clear))
    cases = dict.fromkeys(("false_share", "frame_fpr", "false_alarms_per_minute"), with_clear)
    cases["sensitivity_at_5_percent"] = min(with_polyps, with_clear)
    return [name for name in figures if cases.get(name, with_polyps) < FEWEST_CASES]
