"""`haustra demo`."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from haustra.console.live import LiveConsole
from haustra.console.server import listen
from haustra.console.showing import OnReady, open_in_browser, show
from haustra.detection.detector import Detector
from haustra.detection.result import FrameResult
from haustra.navigation.navigator import Navigator
from haustra.navigation.plan import Plan
from haustra.procedure.events import Cecum
from haustra.progress import progress
from haustra.scope.recording import Recording
from haustra.simulation.camera import Camera, SimulatedPolyp, wandering_gaze
from haustra.storage.files import StrPath
from haustra.storage.formats import Format
from haustra.threads import map_ahead
from haustra.video.picture import Frame, RgbPicture
from haustra.workflows.live import finish_procedure, start_procedure
from haustra.workflows.review import Reported
from haustra.workflows.tracking import Guide

PLAN = Path(__file__).with_name("demo_plan")
FORMAT, WITHDRAWAL = Format("haustra-demo", 1), "withdrawal.safetensors"
RATE_HZ = 15
LATE_S = 0.1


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
        self.polyps = [
            SimulatedPolyp(third, 0.9, 11),
            SimulatedPolyp((first + second) / 2, 5.4, 9),
            SimulatedPolyp(first, 3.6, 12),
        ]
        self._camera = Camera(self.plan.colon.length_mm, self.polyps)
        self.duration_s = float(self._time_s[-1])

    def guide(self) -> Guide:
        """With a navigator that has followed the way in."""
        navigator = Navigator(self.plan, self.ct_from_tracker)
        for poses in self.recording.frames(self._time_s < 0):
            navigator.update(poses)
        return Guide(self.plan.colon, navigator, None)

    def poses(self) -> Recording:
        return self.recording.frames(self._time_s >= 0)

    def frames(self, now_s: Callable[[], float] = lambda: 0.0) -> Iterator[Frame]:
        """A frame whose time has passed is not drawn, or on a slow computer it would lag behind the tip."""

        def render(index: int) -> Frame | None:
            if index / RATE_HZ < now_s() - LATE_S:
                return None
            arc_mm = float(np.interp(index / RATE_HZ, self._time_s, self._arc_mm))
            gaze = wandering_gaze(arc_mm, index / RATE_HZ, self.polyps)
            return Frame(index, index / RATE_HZ, RgbPicture(self._camera.render(gaze)))

        return filter(None, map_ahead(render, range(int(self.duration_s * RATE_HZ)), workers=1))


def demo(out: StrPath = "results", *, port: int = 0, on_ready: OnReady | None = open_in_browser) -> Reported:
    """Run a simulated withdrawal through the real detector and navigator, and record it.

    Args:
        out: Gets a new folder for each run.
        port: Of the page, on this computer; by default a free one.
        on_ready: Gets the page's address. With None there is no console, and it runs as fast as it can.
    """
    scene = Scene()
    with listen(port) if on_ready else nullcontext() as listener:
        pipeline, recorder = start_procedure(Path(out), "demo", Detector(), scene.guide(), synthetic=True)
        recorder(Cecum(True))
        if listener and on_ready:
            feeds = (
                lambda live: live.paced(scene.frames(live.now_s)),
                lambda live: live.paced(scene.poses()),
            )
            console = LiveConsole(pipeline, recorder, *feeds)
            return show(console, listener, on_ready, lambda: finish_procedure(recorder))
        with progress("Simulated withdrawal", scene.duration_s * RATE_HZ) as advance, pipeline:
            pipeline.sinks += [recorder, lambda event: advance(isinstance(event, FrameResult))]
            pipeline.run(scene.frames(), scene.poses())
    return finish_procedure(recorder)
