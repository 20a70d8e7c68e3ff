"""A short drawn withdrawal past two polyps, for trying `detect` with no recording at hand."""

from pathlib import Path

from haustra.simulation.camera import SIZE, Camera, SimulatedPolyp, wandering_gaze
from haustra.video.writer import writing_video

POLYPS = (
    SimulatedPolyp(arc_mm=370, angle=0.9, diameter_mm=11),
    SimulatedPolyp(arc_mm=130, angle=3.6, diameter_mm=9),
)
START_MM, SPEED_MM_S = 410.0, 30.0
DURATION_S, RATE_HZ = 12.0, 25.0


def write_synthetic_clip(path: Path) -> None:
    camera = Camera(START_MM, POLYPS)
    with writing_video(path, SIZE, RATE_HZ) as write:
        for index in range(round(DURATION_S * RATE_HZ)):
            time_s = index / RATE_HZ
            write(camera.render(wandering_gaze(START_MM - SPEED_MM_S * time_s, time_s, POLYPS)), time_s)
