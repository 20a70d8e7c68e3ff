"""Place the tip in the CT, for a recording or for a live tracker."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, get_args

import numpy as np

from haustra.errors import HaustraError
from haustra.evaluation.tip import score
from haustra.navigation.navigator import Fix, Navigator, State
from haustra.navigation.placement import REGISTRATION_FILE, register_landmarks
from haustra.navigation.plan import Plan
from haustra.navigation.slicer import SlicerLink
from haustra.pages.colon import write_replay
from haustra.progress import log, progress
from haustra.scope.formats.plain import write_recording
from haustra.scope.igtl_client import TrackerLink, is_link
from haustra.scope.igtl_server import IgtlServer, paced
from haustra.scope.reading import RECORDING_IN_FOLDER, read_recording
from haustra.scope.recording import Poses
from haustra.simulation.truth import SHAPES_FILE, TRUTH_FILE, Truth
from haustra.storage.files import StrPath, replacing_files
from haustra.storage.formats import Format
from haustra.storage.tables import write_table, writing_table
from haustra.workflows.plan import ready_plan

SUMMARY_FORMAT = Format("haustra-navigation", 1)
SHAPE_EVERY_S = 1.0


def navigate(
    plan: StrPath,
    recording: StrPath,
    out: StrPath,
    *,
    registration: StrPath | None = None,
    sensors: Sequence[str] = (),
    slicer_port: int | None = None,
    seconds: float | None = None,
) -> dict[str, Any]:
    """Write `tip.csv`, `colon.csv`, `summary.json` and `report.html` to `out`, and return the summary.

    `recording` may be `igtl://HOST:PORT`: that runs for `seconds` or until interrupted, and keeps
    the poses too.
    `registration` is a table of landmarks; a recording's folder may hold it as `registration.csv`.
    """
    out, beside = Path(out), Path(recording)
    link = TrackerLink(str(recording), sensors) if is_link(str(recording)) else None
    if link and (out / RECORDING_IN_FOLDER).exists():
        raise HaustraError(f"{out}: it holds an earlier recording. Choose another folder.")
    recorded = None if link else read_recording(recording, sensors)
    if registration is None and (beside / REGISTRATION_FILE).is_file():
        registration = beside / REGISTRATION_FILE
    registered = register_landmarks(Path(registration)) if registration else None
    truth = Truth.load(beside / TRUTH_FILE) if (beside / TRUTH_FILE).is_file() else None
    ready = ready_plan(plan)
    navigator = Navigator(ready, registered.fixed_from_moving if registered else None)
    with replacing_files(out) as folder, ExitStack() as stack:
        server = None if slicer_port is None else stack.enter_context(IgtlServer(slicer_port))
        if link:
            frames: Iterator[Poses] = stack.enter_context(
                closing(_live(link, seconds, out / RECORDING_IN_FOLDER))
            )
        else:
            assert recorded
            frames = paced(recorded) if server else _counted(recorded, len(recorded))
        fixes: Iterable[Fix] = map(navigator.update, frames)
        if server:
            fixes = map(SlicerLink(server, ready.colon), fixes)
        rows, shapes = _write_tips(folder / "tip.csv", ready, fixes, live=link is not None)
        if not rows:
            raise HaustraError(f"{recording}: no pose arrived. Check that the tracker's server is running.")
        summary = {
            "simulated": (beside / SHAPES_FILE).exists(),
            "registration": "landmarks" if registered else "curve",
            "registration_residual_mm": registered.residual_mm if registered else None,
            **_summary(rows, truth, beside / TRUTH_FILE),
        }
        _write_shapes(folder / "colon.csv", navigator.colon_arc_mm, shapes)
        SUMMARY_FORMAT.write_json(folder / "summary.json", summary)
        write_replay(folder / "report.html", ready.colon, navigator.colon_arc_mm, shapes, summary)
    return summary


def _counted(frames: Iterable[Poses], count: int) -> Iterator[Poses]:
    with progress("Navigating", count) as advance:
        for poses in frames:
            yield poses
            advance(1)


def _live(link: TrackerLink, seconds: float | None, path: Path) -> Generator[Poses, None, None]:
    """The link's frames. They are saved however the run ends."""
    log.info("Navigating. Press Ctrl-C to finish.")
    frames = []
    try:
        for poses in link.frames(seconds):
            frames.append(poses)
            yield poses
    finally:
        if frames:
            write_recording(path, link.recording(frames))


def _write_tips(path: Path, plan: Plan, fixes: Iterable[Fix], live: bool) -> tuple[list[tuple], list[Fix]]:
    """Returns each frame's time, arc, interval and state; and whole fixes, one every `SHAPE_EVERY_S`."""
    columns = ["time_s", "arc_mm", "low_mm", "high_mm", "segment", "state", "reason"]
    columns += [f"to_target_{number + 1}_mm" for number in range(len(plan.colon.targets))]
    rows, shapes = [], list[Fix]()
    with writing_table(path, columns) as write, suppress(*[KeyboardInterrupt] * live):
        for fix in fixes:
            arcs_mm = fix.arc_mm, fix.low_mm, fix.high_mm
            write(
                [
                    fix.time_s,
                    *np.round(arcs_mm, 2),
                    fix.segment,
                    fix.state,
                    fix.reason,
                    *fix.to_targets_mm.round(1),
                ]
            )
            rows.append((fix.time_s, *arcs_mm, fix.state))
            if not shapes or fix.time_s >= shapes[-1].time_s + SHAPE_EVERY_S:
                shapes.append(fix)
    return rows, shapes


def _write_shapes(path: Path, arc_mm: np.ndarray, fixes: list[Fix]) -> None:
    rows = (
        [fix.time_s, *row]
        for fix in fixes
        if fix.state != "lost"
        for row in np.column_stack([arc_mm, fix.colon_mm]).round(1).tolist()
    )
    write_table(path, ("time_s", "arc_mm", "x_mm", "y_mm", "z_mm"), rows)


def _summary(rows: list[tuple], truth: Truth | None, where: Path) -> dict[str, Any]:
    time_s, *estimates = map(np.array, zip(*rows, strict=True))
    counts = Counter(estimates[-1])
    summary = {"frames": len(rows), **{state: counts[state] / len(rows) for state in get_args(State)}}
    if truth is None or not truth.withdrawing.any():
        return summary
    frames = np.searchsorted(time_s, truth.time_s - 1e-4).clip(max=len(rows) - 1)
    scored = truth.withdrawing & (abs(time_s[frames] - truth.time_s) < 1e-4)
    if not scored.any():
        log.warning("%s: none of its withdrawal's times is in the recording, so nothing is scored.", where)
        return summary
    errors = score(truth.arc_mm[scored], *(values[frames[scored]] for values in estimates))
    return {**summary, "scored_frames": int(scored.sum()), **errors}
