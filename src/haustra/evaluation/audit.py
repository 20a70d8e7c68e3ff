"""A unit's quality indicators, each with its 95% interval."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import NormalDist, fmean

from haustra.procedure.overview import Overview

Z = NormalDist().inv_cdf(0.975)
ALL, NOT_ENTERED = "", "(not entered)"


@dataclass(frozen=True)
class Indicator:
    """A rate or a mean over `n` procedures, with its 95% interval. What `n` is too small for is None."""

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Indicators:
    """The figures of one endoscopist in one period, from reviewed procedures alone.

    Attributes:
        endoscopist: Empty for the whole unit.
        period: Such as `2026`, `2026-Q1` or `2026-03`. Empty for all time.
        procedures: How many were reviewed.
        pending: How many of those have no adenoma so far, and await a polyp's histology.
        pdr: The polyp detection rate: the fraction with a confirmed polyp.
        adr: The adenoma detection rate, of those that are not pending.
        adr_range: What it will be if none of the pending ones has an adenoma, and if all of them have.
        cir: The cecal intubation rate, of those in which the cecum is marked as reached or not.
        withdrawal_s: The mean withdrawal time, of those that have one and were recorded whole.
        inspection_s: The same without the time spent on polyps.
    """

    endoscopist: str
    period: str
    procedures: int
    pending: int
    pdr: Indicator
    adr: Indicator
    adr_range: tuple[float, float]
    cir: Indicator
    withdrawal_s: Indicator
    inspection_s: Indicator


def rate(outcomes: Sequence[bool]) -> Indicator:
    """With Wilson's score interval, which holds for few procedures and for rates near 0 or 1."""
    if not (n := len(outcomes)):
        return Indicator(0)
    hits = sum(outcomes)
    middle = (hits + Z**2 / 2) / (n + Z**2)
    reach = Z * math.sqrt(hits * (n - hits) / n + Z**2 / 4) / (n + Z**2)
    return Indicator(n, hits / n, max(middle - reach, 0), min(middle + reach, 1))


def mean_time(times_s: Sequence[float]) -> Indicator:
    """With Student's interval, cut off at 0."""
    if (n := len(times_s)) < 2:
        return Indicator(n, *times_s)
    from scipy.special import stdtrit  # Only a folder with reviews pays for the import.

    mean_s = fmean(times_s)
    reach_s = float(stdtrit(n - 1, 0.975)) * math.dist(times_s, [mean_s] * n) / math.sqrt(n * (n - 1))
    return Indicator(n, mean_s, max(mean_s - reach_s, 0), mean_s + reach_s)


def periods(overview: Overview) -> list[str]:
    """Its year, quarter and month."""
    if not (date := overview.details.date):
        return [NOT_ENTERED]
    return [f"{date.year}", f"{date.year}-Q{(date.month + 2) // 3}", f"{date.year}-{date.month:02}"]


class Endoscopists(dict[str, str]):
    """Names that differ only in case and spaces are one person, who is spelt as first seen."""

    def of(self, overview: Overview) -> str:
        name = " ".join(overview.details.endoscopist.split()) or NOT_ENTERED
        return self.setdefault(name.casefold(), name)


def indicators(procedures: Iterable[Overview], names: Endoscopists) -> list[Indicators]:
    """For the unit and each endoscopist, over all time and in each period. The overall row is first."""
    groups = defaultdict[tuple[str, str], list[Overview]](list)
    for each in procedures:
        for key in product((ALL, names.of(each)), (ALL, *periods(each))):
            groups[key].append(each)
    return [_indicators(*key, groups[key]) for key in sorted(groups)]


def _indicators(endoscopist: str, period: str, group: list[Overview]) -> Indicators:
    adenomas = [each.adenoma == "yes" for each in group if each.adenoma != "pending"]
    pending = len(group) - len(adenomas)
    whole = [each.quality for each in group if not each.damage]
    return Indicators(
        endoscopist,
        period,
        len(group),
        pending,
        pdr=rate([each.has_polyp for each in group]),
        adr=rate(adenomas),
        adr_range=(sum(adenomas) / len(group), (sum(adenomas) + pending) / len(group)),
        cir=rate([each.cecum_reached for each in group if each.cecum_reached is not None]),
        withdrawal_s=mean_time([each.withdrawal_s for each in whole if each.withdrawal_s is not None]),
        inspection_s=mean_time([each.inspection_s for each in whole if each.inspection_s is not None]),
    )
