"""`haustra demo`."""

import heapq
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from haustra.console.live import Live
from haustra.console.server import listen
from haustra.console.showing import OnReady, open_in_browser, show
from haustra.detection.detector import Detector
from haustra.navigation.navigator import Navigator
from haustra.navigation.plan import Plan
from haustra.procedure.record import new_folder
from haustra.procedure.stages import Procedure
from haustra.progress import progress
from haustra.scope.recording import Poses, Recording
from haustra.simulation.camera import Camera, Polyp, wandering_gaze
from haustra.storage.files import StrPath
from haustra.storage.formats import Format
from haustra.threads import map_ahead
from haustra.video.picture import Frame, RgbPicture
from haustra.workflows.review import Reported, report

PLAN = Path(__file__).with_name("demo_plan")
FORMAT, WITHDRAWAL = Format("haustra-demo", 1), "withdrawal.safetensors"
RATE_HZ = 15


class Scene:
    """The shipped simulation. Its clock starts at the cecum; the way in has negative times."""

    def __init__(self) -> None:
        self.plan, (_, stored) = Plan.load(PLAN), FORMAT.read_arrays(PLAN / WITHDRAWAL)
        arrays = {name: array.astype(float) for name, array in stored.items()}
        self._time_s, self._arc_mm = arrays["time_s"], arrays["truth_arc_mm"]
        self.ct_from_tracker = arrays["ct_from_tracker"]
        sensors = tuple(map(str, range(arrays["position_mm"].shape[1])))
        self.recording = Recording(
            "demo", sensors, self._time_s, arrays["position_mm"], arrays["direction"],
            tracker_from_reference=arrays["tracker_from_reference"],
        )  # fmt: skip
        # Two of the three targets are real, and one polyp did not show on CT.
        first, second, third = (target.arc_mm for target in self.plan.colon.targets)
        self.polyps = [Polyp(third, 0.9, 11), Polyp((first + second) / 2, 5.4, 9), Polyp(first, 3.6, 12)]
        self._camera = Camera(self.plan.colon.length_mm, self.polyps)
        self.duration_s = float(self._time_s[-1])

    def navigator(self) -> Navigator:
        """One that has followed the way in."""
        navigator = Navigator(self.plan, self.ct_from_tracker)
        for poses in self.recording.frames(self._time_s < 0):
            navigator.update(poses)
        return navigator

    def poses(self) -> Recording:
        return self.recording.frames(self._time_s >= 0)

    def frames(self) -> Iterator[Frame]:
        def render(index: int) -> Frame:
            arc_mm = float(np.interp(index / RATE_HZ, self._time_s, self._arc_mm))
            gaze = wandering_gaze(arc_mm, index / RATE_HZ, self.polyps)
            return Frame(index, index / RATE_HZ, RgbPicture(self._camera.render(gaze)))

        return map_ahead(render, range(int(self.duration_s * RATE_HZ)), workers=1)


def demo(out: StrPath = "results", *, port: int = 0, on_ready: OnReady | None = open_in_browser) -> Reported:
    """A simulated withdrawal, through the real detector and navigator, recorded in a new folder in `out`.

    With `on_ready=None` there is no console, and it runs as fast as it can.
    """
    scene, folder = Scene(), new_folder(Path(out), "demo")
    procedure = Procedure(folder, Detector(), (scene.plan.colon, scene.navigator()), synthetic=True)
    procedure.emit("cecum", 0.0, value=True)
    if on_ready:
        with listen(port) as listener:
            screen = Live(
                procedure, lambda live: live.paced(scene.frames()), lambda live: live.paced(scene.poses())
            )
            show(screen, listener, on_ready)
    else:
        _run_at_once(procedure, scene)
    return report(folder)


def _run_at_once(procedure: Procedure, scene: Scene) -> None:
    with progress("Simulated withdrawal", scene.duration_s * RATE_HZ) as advance:
        for item in heapq.merge(scene.poses(), scene.frames(), key=lambda item: item.time_s):  # type: ignore[attr-defined]
            if isinstance(item, Poses):
                procedure.follow(item)
            elif isinstance(item, Frame):
                procedure.keep(procedure.show(procedure.see(item)))
                advance(1)
    procedure.end(scene.duration_s)
