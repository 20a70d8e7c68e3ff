"""`haustra shape record` on simulated frames, rendered through a real Kinect v2's calibration.

PYTHONPATH=tests python benchmarks/shape_markers.py DATA/tracker/kinect-v2-intrinsics.json
"""

import json
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
from toy_colon import Camera, film_run

from haustra.workflows.shape_data import Rig, record_shape

FRAMES, START_S = 60, 1.7
camera = Camera(json.loads(Path(sys.argv[1]).read_text()))
for seed in (11, 12, 13):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        markers_mm, _ = film_run(folder, seed, FRAMES, camera, START_S)
        rig = Rig(
            *(folder / file for file in ("camera.json", "centerline.csv", "surface.obj", "landmarks.csv"))
        )
        started = process_time()
        capture = record_shape(folder / "run.igs.mha", folder / "frames.csv", rig, folder / "out")
        took_s = process_time() - started
    apart_mm = np.linalg.norm(capture.recording.markers_mm[:, :, None] - markers_mm[:, None], axis=3)
    error_mm = apart_mm.diagonal(axis1=1, axis2=2)
    print(
        f"Seed {seed}: mean {np.nanmean(error_mm):.2f} mm, worst {np.nanmax(error_mm):.2f} mm, "
        f"{(error_mm > 3).sum()} over 3 mm, {(error_mm > apart_mm.min(axis=2)).sum()} misnumbered, "
        f"{len(capture.doubts)} of {error_mm.size} flagged; clock off by "
        f"{abs(capture.camera_start_s - START_S):.2f} s; {took_s:.1f} s of processor time"
    )
    print(*capture.alignments, sep="\n")
