"""A short drawn withdrawal past two polyps, for trying `detect` with no recording at hand."""

from collections.abc import Iterator
from pathlib import Path

from haustra.simulation.camera import Camera, Polyp, wandering_gaze
from haustra.video.picture import Frame, RgbPicture

POLYPS = (Polyp(arc_mm=370, angle=0.9, diameter_mm=11), Polyp(arc_mm=130, angle=3.6, diameter_mm=9))
START_MM, SPEED_MM_S = 410.0, 30.0


class SyntheticClip:
    path = Path("/synthetic")
    is_video = True
    rate_hz = 25.0
    duration_s = 12.0
    frame_count = round(duration_s * rate_hz)
    damage = ""

    def frames(self, threads: int | None = None) -> Iterator[Frame]:
        return self.frames_from(0.0)

    def frames_from(self, start_s: float) -> Iterator[Frame]:
        camera = Camera(START_MM, POLYPS)
        for index in range(int(start_s * self.rate_hz), self.frame_count):
            time_s = index / self.rate_hz
            gaze = wandering_gaze(START_MM - SPEED_MM_S * time_s, time_s, POLYPS)
            yield Frame(index, time_s, RgbPicture(camera.render(gaze)))
