"""Figures by event, from time-slice labels alone: polyps caught, how soon, and false alarms a minute."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from haustra.detection.detector import Sighting
from haustra.detection.tracker import Finding, Tracker
from haustra.evaluation.bootstrap import Statistic, weighted_mean, weighted_median
from haustra.labels.footage import Interval

CURVE_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True, eq=False)
class Events:
    """What the tracker did in each labelled interval. Arrays are (intervals, thresholds)."""

    intervals: Sequence[Interval]
    thresholds: Sequence[float]
    delay_s: np.ndarray
    """From the interval's start until a finding was on the screen; infinite if none was."""
    new_findings: np.ndarray

    @classmethod
    def of(
        cls, intervals: Sequence[Interval], sightings: Iterable[Sighting], thresholds: Sequence[float]
    ) -> "Events":
        """For one video. A tracker runs at each threshold. As live, an alarm counts once it is confirmed."""
        shape = (len(intervals), len(thresholds))
        delay_s, new_findings = np.full(shape, np.inf), np.zeros(shape)
        starts_s, ends_s = np.array([(interval.start_s, interval.end_s) for interval in intervals]).T
        trackers, known = [Tracker(threshold) for threshold in thresholds], set[Finding]()
        for sighting in sightings:
            time_s = sighting.frame.time_s
            for column, tracker in enumerate(trackers):
                if shown := {track.finding for track in tracker.update(sighting).values() if track.finding}:
                    now = (starts_s <= time_s) & (time_s < ends_s)
                    delay_s[now, column] = np.minimum(delay_s[now, column], time_s - starts_s[now])
                    new_findings[now, column] += len(shown - known)
                    known |= shown
                tracker.ended()
        return cls(intervals, thresholds, delay_s, new_findings)

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        return cls(
            [interval for part in parts for interval in part.intervals],
            parts[0].thresholds,
            np.vstack([part.delay_s for part in parts]),
            np.vstack([part.new_findings for part in parts]),
        )

    @property
    def polyps(self) -> np.ndarray:
        return np.array([interval.label == "polyp" for interval in self.intervals])

    @property
    def clear_minutes(self) -> np.ndarray:
        return np.array(
            [interval.duration_s / 60 * (interval.label == "clear") for interval in self.intervals]
        )

    def statistics(self, threshold: float) -> dict[str, Statistic]:
        column, polyps, minutes = self.thresholds.index(threshold), self.polyps, self.clear_minutes
        delay_s, alarms = self.delay_s[:, column], self.new_findings[:, column] * (minutes > 0)
        return {
            "polyps_found": lambda weights: weighted_mean(np.isfinite(delay_s), weights * polyps),
            "seconds_to_first_detection": lambda weights: weighted_median(delay_s, weights * polyps),
            "false_alarms_per_minute": lambda weights: alarms @ weights / (minutes @ weights or np.nan),
        }
