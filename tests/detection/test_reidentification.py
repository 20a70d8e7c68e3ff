import numpy as np
import pytest
from footage import clear_view, frames, other_polyp_view, polyp_view

import haustra
from haustra.detection.tracker import Tracker
from haustra.labels.read import read_labels
from haustra.labels.types import sequences
from haustra.video.field_of_view import NO_FIELD_OF_VIEW


def count(*parts, rate_hz=10):
    (pipeline := haustra.Pipeline()).run(frames([view for part in parts for view in part], rate_hz))
    return [len(finding.appearances) for finding in pipeline.findings]


def test_a_polyp_is_recognised_after_four_seconds_and_another_is_not():
    first, away = [*map(polyp_view, range(8))], [0 * clear_view()]
    assert count(first, away * 40, map(polyp_view, range(12, 18))) == [2]
    assert count(first, away * 40, map(other_polyp_view, range(6))) == [1, 1]


@pytest.mark.parametrize("shift", [0, 1])
def test_real_polyps_are_recognised_and_told_apart(data, shift):
    """With the true boxes, so that the detector has no part in it."""
    boxed = [image for image in read_labels(data / "video-val.json").images if len(image.xyxy) == 1]
    runs = [run[len(run) // 2 :] for run in sequences(boxed)]
    recognised = 0
    for first, second in zip(runs, np.roll(np.array(runs, object), shift), strict=True):
        tracker = Tracker(0.5)
        for index, image in [*enumerate(first[:8]), *enumerate(second[8:14], start=32)]:
            frame, boxes = (
                haustra.Frame(index, index / 6, image.path),
                haustra.Detections(image.xyxy, np.ones(1), np.zeros(1, int)),
            )
            tracker.update(haustra.FrameResult(frame, NO_FIELD_OF_VIEW, boxes))
        recognised += any(each.first_frame < 8 < each.last_frame for each in tracker.findings)
    assert recognised == 0 if shift else recognised >= len(runs) - 1
