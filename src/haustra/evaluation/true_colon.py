"""The measures of TRUE-Colon (Doerrich et al., arXiv:2608.13711), as its package `true-colon` defines them.

They ask whether a polyp was flagged at all, so any overlap counts as a hit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from haustra.detection.boxes import Detections, ious
from haustra.evaluation.bootstrap import Statistic, defined, weighted_mean
from haustra.evaluation.matching import best_boxes, finder_scores, fraction_reaching, match
from haustra.labels.types import LabelledImage, polyp_id

ANY_OVERLAP = np.array([1e-12])
MATCHED_FALSE_RATE = 0.045
AFROC_THRESHOLDS = (0.01, *(step / 20 for step in range(1, 21)))
WINDOWS_S, FRAMES_IN_WINDOW = (1, 3, 5), 15


@dataclass(frozen=True, eq=False)
class Alerts:
    """The scores at which frames, boxes and lesions are flagged; -inf for never."""

    clear: np.ndarray
    frame_scores: np.ndarray
    """Each image's best box: on a polyp if it has one, and else anywhere."""
    box_images: np.ndarray
    box_scores: np.ndarray
    """For each true box. A found box counts for only one."""
    lesion_images: np.ndarray
    """Each lesion's first image."""
    lesions: list[np.ndarray]
    """For each, (frames in view, 2): the frames since it appeared, and the best score on it."""

    @classmethod
    def of(cls, images: Sequence[LabelledImage], found: Sequence[Detections]) -> "Alerts":
        frame_scores, box_scores = [], []
        seen: dict[tuple[str, str], dict[tuple[int, int], float]] = {}
        for number, (image, boxes) in enumerate(zip(images, map(best_boxes, found), strict=True)):
            on_boxes = np.where(ious(image.xyxy, boxes.xyxy) > 0, boxes.scores, -np.inf).max(
                axis=1, initial=-np.inf
            )
            frame_scores.append((on_boxes if len(on_boxes) else boxes.scores).max(initial=-np.inf))
            box_scores.append(finder_scores(len(on_boxes), match(image.xyxy, boxes.xyxy, ANY_OVERLAP), boxes))
            for box, score in enumerate(on_boxes if image.sequence else ()):
                frames = seen.setdefault((image.sequence, polyp_id(image, box)), {})
                frames[image.frame, number] = max(score, frames.get((image.frame, number), score))
        counts, firsts = [len(image.xyxy) for image in images], [min(frames) for frames in seen.values()]
        return cls(
            np.equal(counts, 0),
            np.array(frame_scores),
            np.repeat(np.arange(len(images)), counts),
            np.concatenate(box_scores),
            np.array([number for _, number in firsts], int),
            [
                np.array([(frame - first, score) for (frame, _), score in frames.items()])
                for (first, _), frames in zip(firsts, seen.values(), strict=True)
            ],
        )

    def matched_threshold(self) -> float | None:
        """The lowest score of a polyp-free frame at which at most 4.5% of them raise an alert.

        If there is no such score, the lowest at which none does. None if no frame is polyp-free.
        """
        if not self.clear.any():
            return None
        scores = self.frame_scores[self.clear & np.isfinite(self.frame_scores)]
        quiet = scores[fraction_reaching(self.frame_scores, scores, self.clear * 1.0) <= MATCHED_FALSE_RATE]
        return float(quiet.min() if len(quiet) else np.nextafter(scores.max(initial=0), np.inf))

    def afroc(self) -> list[dict[str, float | None]]:
        return [
            {
                "threshold": threshold,
                "frame_fpr": defined(weighted_mean(self.frame_scores >= threshold, self.clear)),
                "afroc_sensitivity": defined(
                    weighted_mean(self.box_scores >= threshold, np.ones_like(self.box_scores))
                ),
            }
            for threshold in AFROC_THRESHOLDS
        ]

    def statistics(self, threshold: float, fps: float | None) -> dict[str, Statistic]:
        """Those in seconds need `fps`, the rate at which the labels' frame numbers count."""
        alerts, polyps = self.frame_scores >= threshold, ~self.clear
        hit_frames = [lesion[lesion[:, 1] >= threshold, 0] for lesion in self.lesions]
        persistence = np.divide([len(each) for each in hit_frames], [len(each) for each in self.lesions])
        latency = np.array([each.min() if len(each) else 0 for each in hit_frames])

        def f_score(beta: float) -> Statistic:
            # From the counts, F is hits / (hits + a weighted sum of misses and false alerts).
            counts = np.where(polyps, np.where(alerts, 1 + beta**2, beta**2), alerts)
            return lambda weights: weighted_mean(polyps & alerts, weights * counts)

        def of_lesions(values: np.ndarray, counted: np.ndarray | bool = True) -> Statistic:
            return lambda weights: weighted_mean(values, weights[self.lesion_images] * counted)

        figures: dict[str, Statistic] = {
            "frame_tpr": lambda weights: weighted_mean(alerts, weights * polyps),
            "frame_fpr": lambda weights: weighted_mean(alerts, weights * self.clear),
            "frame_precision": lambda weights: weighted_mean(polyps, weights * alerts),
            "frame_f1": f_score(1),
            "frame_f2": f_score(2),
            "afroc_sensitivity": lambda weights: weighted_mean(
                self.box_scores >= threshold, weights[self.box_images]
            ),
        }
        if self.lesions:
            figures |= {
                "lesions_detected": of_lesions(persistence > 0),
                "lesions_detected_25_percent": of_lesions(persistence >= 0.25),
                "lesions_detected_50_percent": of_lesions(persistence >= 0.5),
                "persistence": of_lesions(persistence),
                "latency_frames": of_lesions(latency, persistence > 0),
            }
        if self.lesions and fps:
            figures["latency_s"] = of_lesions(latency / fps, persistence > 0)
            for window_s in WINDOWS_S:
                early = np.array([(each < int(window_s * fps)).sum() for each in hit_frames])
                figures[f"lesions_within_{window_s}_s"] = of_lesions(early >= FRAMES_IN_WINDOW)
        return figures
