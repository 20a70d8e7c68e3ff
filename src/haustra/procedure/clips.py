"""A clip of each polyp, cut from a record's redacted video."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from haustra.detection.findings import Finding
from haustra.procedure.labelling import EXCLUDED, NOT_REVIEWED, Exported
from haustra.procedure.record import Record
from haustra.video.decode import VideoFile
from haustra.video.picture import Frame
from haustra.video.redaction import CANVAS
from haustra.video.writer import writing_video

LEAD_S = 1.0  # Before and after each time in view.


def write_clips(record: Record, folder: Path, unreviewed: bool) -> list[Exported]:
    """The times that a polyp is out of view are cut out of its clip."""
    procedure, name, outcomes = record.procedure, record.folder.resolve().name, []
    reasons = {"dismissed": "It is dismissed.", "excluded": EXCLUDED, "": NOT_REVIEWED * (not unreviewed)}
    for each in procedure.reviewed():
        file, reason = f"{name}-{each.finding.id}.mp4", reasons.get(each.verdict, "")
        if not reason and not (record.video and _write_clip(record.video, each.finding, folder / file)):
            reason = "The record has no video of it."
        outcomes.append(Exported(name, each.finding.id, each.verdict, file * (not reason), reason))
    earlier = "It is from an earlier analysis, and fits no finding."
    return outcomes + [Exported(name, None, each.verdict, reason=earlier) for each in procedure.unmatched]


def _write_clip(video: Path, finding: Finding, path: Path) -> bool:
    source = VideoFile(video)
    frames = _frames(source, finding)
    if not (first := next(frames, None)):
        return False
    with writing_video(path, CANVAS, source.rate_hz) as write:
        for frame, time_s in chain([first], frames):
            write(frame.rgb, time_s)
    return True


def _frames(source: VideoFile, finding: Finding) -> Iterator[tuple[Frame, float]]:
    """Each with its time in the clip."""
    last_s, clip_s = -1.0, 0.0
    for start_s, end_s in finding.appearances:
        from_s, shift_s = max(start_s - LEAD_S, last_s + 1e-4, 0), None
        for frame in source.frames_from(from_s):
            if frame.time_s > end_s + LEAD_S:
                break
            if frame.time_s >= from_s:
                shift_s = frame.time_s - clip_s if shift_s is None else shift_s
                yield frame, frame.time_s - shift_s
                last_s, clip_s = frame.time_s, frame.time_s - shift_s + 1 / source.rate_hz
