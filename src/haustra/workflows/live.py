"""`haustra live`."""

import math
from collections.abc import Sequence
from pathlib import Path

from haustra.console.feeds import tracker_feed, video_feed
from haustra.console.live import Live
from haustra.console.server import listen
from haustra.console.showing import OnReady, open_in_browser, show
from haustra.detection.detector import Detector
from haustra.errors import HaustraError
from haustra.navigation.navigator import Navigator
from haustra.navigation.placement import REGISTRATION_FILE, register_landmarks
from haustra.procedure.record import new_folder
from haustra.procedure.stages import Procedure
from haustra.simulation.truth import SHAPES_FILE
from haustra.storage.files import StrPath
from haustra.workflows.plan import ready_plan
from haustra.workflows.review import Reported, report

LONGEST_DELAY_S = 10.0


def live(
    out: StrPath,
    *,
    video: StrPath | None = None,
    tracker: StrPath | None = None,
    plan: StrPath | None = None,
    registration: StrPath | None = None,
    sensors: Sequence[str] = (),
    delay_s: float = 0.0,
    model: StrPath | None = None,
    device: str = "cpu",
    port: int = 0,
    on_ready: OnReady = open_in_browser,
) -> Reported:
    """Run the console, and record the procedure in a new folder in `out`. Returns when it has ended.

    `delay_s` is how much later than its pose a picture arrives. `on_ready` gets the page's address.
    """
    if not video and not tracker:
        raise HaustraError(
            "Give --video, --tracker, or both. To see the console with neither, run `haustra demo`."
        )
    if plan and not tracker:
        raise HaustraError("A plan needs poses. Give --tracker too.")
    if not math.fabs(delay_s) <= LONGEST_DELAY_S:
        raise HaustraError(f"The delay is {delay_s} s. Give it in seconds, up to {LONGEST_DELAY_S:g}.")
    frames, detector = (video_feed(str(video)), Detector(model, device)) if video else (None, None)
    poses, beside = tracker_feed(str(tracker), sensors) if tracker else None, Path(tracker or out)
    if not registration and (beside / REGISTRATION_FILE).is_file():
        registration = beside / REGISTRATION_FILE
    ct_from_tracker = register_landmarks(Path(registration)).fixed_from_moving if registration else None
    guide = ((ready := ready_plan(plan)).colon, Navigator(ready, ct_from_tracker)) if plan else None
    with listen(port) as listener:
        folder = new_folder(Path(out), "procedure")
        procedure = Procedure(folder, detector, guide, delay_s, synthetic=(beside / SHAPES_FILE).exists())
        show(Live(procedure, frames, poses), listener, on_ready)
    return report(folder)
