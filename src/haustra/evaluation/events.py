"""Figures by event, from time-slice labels alone: polyps caught, how soon, and false alarms a minute."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haustra.detection.tracker import PolypTracker
from haustra.evaluation.bootstrap import Statistic, weighted_mean, weighted_median
from haustra.evaluation.tracking import FrameBoxes, counting_statistics, findings_shown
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
    findings: list[list[set[int]]]
    """The ids of those that were on the screen, once duplicates are joined."""

    @classmethod
    def of(cls, intervals: Sequence[Interval], video: FrameBoxes, thresholds: Sequence[float]) -> "Events":
        """For one video. A tracker runs at each threshold. As live, an alarm counts once it is confirmed."""
        shape = (len(intervals), len(thresholds))
        delay_s, new_findings = np.full(shape, np.inf), np.zeros(shape)
        findings = [[set[int]() for _ in thresholds] for _ in intervals]
        starts_s, ends_s = np.array([(each.start_s, each.end_s) for each in intervals]).T
        known = [set[int]() for _ in thresholds]
        trackers = [PolypTracker(threshold) for threshold in thresholds]
        for time_s, screens in findings_shown(video, trackers):
            for column, shown in enumerate(screens):
                for row in np.flatnonzero((starts_s <= time_s) & (time_s < ends_s)) if shown else ():
                    delay_s[row, column] = min(delay_s[row, column], time_s - starts_s[row])
                    new_findings[row, column] += len(shown - known[column])
                    findings[row][column].update(shown)
                known[column].update(shown)
        findings = [
            [
                {tracker.joined.get(each, each) for each in ids}
                for tracker, ids in zip(trackers, row, strict=True)
            ]
            for row in findings
        ]
        return cls(intervals, thresholds, delay_s, new_findings, findings)

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        return cls(
            [interval for part in parts for interval in part.intervals],
            parts[0].thresholds,
            np.vstack([part.delay_s for part in parts]),
            np.vstack([part.new_findings for part in parts]),
            [row for part in parts for row in part.findings],
        )

    @property
    def polyps(self) -> list[list[int]]:
        """Each polyp's intervals. One without a polyp id is a polyp of its own."""
        rows: dict[object, list[int]] = {}
        for row, each in enumerate(self.intervals):
            if each.label == "polyp":
                rows.setdefault((id(each.source), each.polyp_id or row), []).append(row)
        return list(rows.values())

    @property
    def clear_minutes(self) -> np.ndarray:
        return np.array([each.duration_s / 60 * (each.label == "clear") for each in self.intervals])

    def statistics(self, threshold: float) -> dict[str, Statistic]:
        column, polyps, minutes = self.thresholds.index(threshold), self.polyps, self.clear_minutes
        alarms, firsts = self.new_findings[:, column] * (minutes > 0), [rows[0] for rows in polyps]
        starts_s = np.array([each.start_s for each in self.intervals])
        delay_s = np.array(
            [min(self.delay_s[rows, column] + (starts_s[rows] - starts_s[rows[0]])) for rows in polyps]
        )
        videos: dict[int, list[tuple[int, set[int]]]] = {}
        for rows in polyps:
            findings = {finding for row in rows for finding in self.findings[row][column]}
            videos.setdefault(id(self.intervals[rows[0]].source), []).append((rows[0], findings))
        return {
            "polyps_found": lambda weights: weighted_mean(np.isfinite(delay_s), weights[firsts]),
            "seconds_to_first_detection": lambda weights: weighted_median(delay_s, weights[firsts]),
            "false_alarms_per_minute": lambda weights: alarms @ weights / (minutes @ weights or np.nan),
            **counting_statistics(videos.values()),
        }
