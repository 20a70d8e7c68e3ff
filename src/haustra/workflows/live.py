"""`haustra live`."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from haustra.console.feeds import tracker_feed, video_feed
from haustra.console.live import VIDEO_RATE_HZ, LiveConsole
from haustra.console.server import listen
from haustra.console.showing import OnReady, open_in_browser, show
from haustra.detection.detector import AnyModel, Detector
from haustra.errors import HaustraError
from haustra.procedure.events import Header
from haustra.procedure.pipeline import Pipeline
from haustra.procedure.record import new_folder
from haustra.procedure.recorder import Recorder
from haustra.runtime import embedder
from haustra.storage.files import StrPath
from haustra.video.capture import CaptureMode
from haustra.video.redaction import load_networks
from haustra.workflows.review import Reported, report
from haustra.workflows.tracking import Guide, TrackingOptions, refuse_without


def live(
    out: StrPath,
    *,
    video: StrPath | None = None,
    video_size: str | None = None,
    video_rate: float | None = None,
    video_format: str | None = None,
    tracker: StrPath | None = None,
    plan: StrPath | None = None,
    shape: StrPath | None = None,
    registration: StrPath | None = None,
    sensors: Sequence[str] = (),
    delay_s: float = 0.0,
    model: AnyModel | None = None,
    device: str = "cpu",
    second_look: bool = True,
    port: int = 0,
    on_ready: OnReady = open_in_browser,
) -> Reported:
    """Run the console, and record the procedure. Returns when it has ended.

    Args:
        out: Gets a new folder for each procedure.
        video: A capture device, a stream's URL, or a file, which plays in real time.
        video_size: What to ask of a capture device, such as `1920x1080`.
        video_rate: The frames a second to ask of it.
        video_format: The pixel format to ask of it, such as `mjpeg`.
        tracker: `igtl://HOST:PORT`, or a recording.
        plan: The folder that `plan` wrote.
        shape: A model from `train_shape`, which then estimates the colon. It needs no plan.
        registration: A table of points in the tracker and in the CT.
        sensors: The scope's sensors by name, tip first.
        delay_s: How much later than its pose a frame arrives.
        model: Anything that `Detector` takes.
        device: `cpu`, `cuda` or `coreml`.
        second_look: False is faster, and finds less. See `Detector`.
        port: Of the page, on this computer; by default a free one.
        on_ready: Gets the page's address. By default a browser opens it.

    Raises:
        HaustraError: If an option cannot apply or an input cannot be read; and at the end, if the record
            could not be written whole.
    """
    if not video and not tracker:
        raise HaustraError(
            "Give --video, --tracker, or both. To see the console with neither, run `haustra demo`."
        )
    refuse_without(
        "--video",
        video,
        model=model,
        device=device != "cpu",
        no_second_look=not second_look,
        delay=delay_s,
        video_size=video_size,
        video_rate=video_rate,
        video_format=video_format,
    )
    mode = CaptureMode(video_size, video_rate, video_format)
    tracking = TrackingOptions.of(tracker, plan, registration, sensors, delay_s, shape)
    frames = video_feed(str(video), mode) if video else None
    detector = Detector(model, device, second_look=second_look) if video else None
    poses = tracker_feed(tracking.tracker, sensors, str(video or "")) if tracker else None
    guide = tracking.guide()
    with listen(port) as listener:
        pipeline, recorder = start_procedure(
            Path(out), "procedure", detector, guide, delay_s, tracking.is_simulated
        )
        console = LiveConsole(pipeline, recorder, frames, poses)
        return show(console, listener, on_ready, lambda: finish_procedure(recorder))


def start_procedure(
    out: Path,
    name: str,
    detector: Detector | None,
    guide: Guide | None,
    delay_s: float = 0.0,
    synthetic: bool = False,
) -> tuple[Pipeline, Recorder]:
    """A pipeline with no sink yet, and the recorder of a new folder in `out`."""
    folder = new_folder(out, name)
    model, threshold = (detector.backend.digest, detector.threshold) if detector else ("", 0.0)
    header = Header(folder.name, secrets.token_hex(8), bool(detector), model, threshold, delay_s, synthetic)
    if detector:
        load_networks()
        embedder.session()
    recorder = Recorder(
        folder, header, guide.colon if guide else None, VIDEO_RATE_HZ if detector else None, live=True
    )
    return Pipeline(detector, navigator=guide.navigator if guide else None), recorder


def finish_procedure(recorder: Recorder) -> Reported:
    if recorder.fault:
        raise HaustraError(
            f"{recorder.folder}: the record is not whole ({recorder.fault}). Mend that. Then "
            "`haustra review FOLDER --no-browser` reports on the part that was written."
        )
    return report(recorder.folder)
