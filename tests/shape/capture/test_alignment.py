import numpy as np
from toy_colon import CT_FROM_TRACKER, LENGTH_MM, apply, rest

from haustra.geometry.curves import Curve
from haustra.scope.recording import Recording
from haustra.shape.capture.alignment import align_tracker
from haustra.storage.tables import write_table


def test_icp_mends_rough_landmarks_when_the_scope_follows_the_centerline(tmp_path):
    arc_mm, tracker_from_ct = np.linspace(LENGTH_MM, 10, 200), np.linalg.inv(CT_FROM_TRACKER)
    run = Recording("run", ("1",), np.arange(200.0), rest(arc_mm)[:, None], rest(arc_mm, 1)[:, None])
    run = run.transformed(tracker_from_ct)
    points_mm = rest(np.linspace(0, LENGTH_MM, 6))
    touched_mm = apply(tracker_from_ct, points_mm) + np.random.default_rng(0).normal(0, 6, (6, 3))
    rows = [["tracker", *pair] for pair in np.hstack([touched_mm, points_mm])]
    write_table(tmp_path / "points.csv", ["device", "x", "y", "z", "ct_x", "ct_y", "ct_z"], rows)

    def error_mm(centerline):
        found = align_tracker(run, tmp_path / "points.csv", centerline).ct_from_device
        return np.linalg.norm(apply(found, run.position_mm[:, 0]) - rest(arc_mm), axis=1).mean()

    assert error_mm(None) > 3
    assert error_mm(Curve.through(rest(np.arange(0, LENGTH_MM, 2)))) < error_mm(None) / 2
