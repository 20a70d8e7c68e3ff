"""`haustra navigate`."""

import secrets
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from haustra.errors import HaustraError
from haustra.navigation.slicer import SlicerLink
from haustra.pages.colon import write_replay
from haustra.procedure.pipeline import Pipeline, PoseResult
from haustra.progress import log, progress
from haustra.scope.formats.plain import appending_recording
from haustra.scope.igtl_client import TrackerLink, is_link
from haustra.scope.igtl_server import IgtlServer, paced
from haustra.scope.reading import RECORDING_IN_FOLDER
from haustra.scope.recording import Poses
from haustra.simulation.truth import TRUTH_FILE, Truth
from haustra.storage.files import StrPath
from haustra.storage.formats import Format
from haustra.storage.outputs import Output
from haustra.workflows.tip_tables import MARKERS, SHAPES, TIPS, writing_tip_tables
from haustra.workflows.tracking import TrackingOptions, refuse_without

SUMMARY_FORMAT = Format("haustra-navigation", 1)
SUMMARY, REPORT = "summary.json", "report.html"


def navigate(
    plan: StrPath | None,
    recording: StrPath,
    out: StrPath,
    *,
    shape: StrPath | None = None,
    registration: StrPath | None = None,
    sensors: Sequence[str] = (),
    slicer_port: int | None = None,
    seconds: float | None = None,
) -> dict[str, Any]:
    """Place the scope's tip in the CT, frame by frame.

    Args:
        plan: The folder that `plan` wrote. With `shape` it may be None, and the markers are then the colon.
        recording: A recording, its folder, or a live `igtl://HOST:PORT`, whose poses are saved as they come.
        out: Gets `tip.csv`, `colon.csv`, `summary.json` and `report.html`.
        shape: A model from `train_shape`, which then estimates the colon. `out` also gets its `markers.csv`.
        registration: A table of landmarks. A recording's folder may hold it as `registration.csv`.
        sensors: The scope's sensors by name, tip first.
        slicer_port: Serves the tip and the colon to 3D Slicer there.
        seconds: Ends a live run after this long. Otherwise it runs until it is interrupted.

    Returns:
        What `summary.json` holds.

    Raises:
        HaustraError: If an input cannot be read, no pose arrives, `shape` is of another colon than `plan`,
            or `out` holds another's files.
    """
    if not plan and not shape:
        raise HaustraError("Give a plan, a shape model, or both.")
    options = TrackingOptions.of(recording, plan, registration, sensors, shape=shape)
    link = TrackerLink(options.tracker, sensors) if is_link(options.tracker) else None
    refuse_without("a live tracker", link, seconds=seconds is not None)
    recorded = None if link else options.recording()
    origin = secrets.token_hex(8) if link else options.recording_digest()
    names = [SUMMARY, TIPS, SHAPES, REPORT] + [MARKERS] * bool(shape) + [RECORDING_IN_FOLDER] * bool(link)
    output = Output(Path(out), origin, names)
    output.check()
    truth = Truth.load(path) if (path := options.beside(TRUTH_FILE)) else None
    guide = options.guide()
    assert guide
    with output.writing() as draft:
        with ExitStack() as stack:
            tables = stack.enter_context(writing_tip_tables(draft, guide.navigator, bool(shape)))
            advance = stack.enter_context(progress("Navigating", len(recorded or ())))
            pipeline = Pipeline(navigator=guide.navigator, sinks=[tables, lambda _: advance(1)])
            poses: Iterable[Poses] = recorded or ()
            if slicer_port is not None:
                slicer = SlicerLink(stack.enter_context(IgtlServer(slicer_port)), guide.colon)
                pipeline.sinks.append(
                    lambda event: isinstance(event, PoseResult) and event.fix and slicer(event.fix)
                )
                poses = paced(poses)
            if link:
                log.info("Navigating. Press Ctrl-C to finish.")
                stack.enter_context(suppress(KeyboardInterrupt))
                poses = _saved(link.frames(seconds), output.folder / RECORDING_IN_FOLDER, stack)
            pipeline.run(poses=poses)
        if not tables.rows:
            raise HaustraError(f"{recording}: no pose arrived. Check that the tracker's server is running.")
        summary = {
            "simulated": options.is_simulated,
            "registration": "landmarks" if guide.registration else "curve",
            "registration_residual_mm": guide.registration and guide.registration.residual_mm,
            **tables.summary(truth),
        }
        SUMMARY_FORMAT.write_json(draft / SUMMARY, summary)
        write_replay(draft / REPORT, guide.colon, guide.navigator.colon_arc_mm, tables.shapes, summary)
    return summary


def _saved(frames: Iterable[Poses], path: Path, stack: ExitStack) -> Iterable[Poses]:
    """Each frame is on disk before it is used, since poses cannot be measured again."""
    write = None
    for poses in frames:
        write = write or stack.enter_context(appending_recording(path))
        write(poses)
        yield poses
