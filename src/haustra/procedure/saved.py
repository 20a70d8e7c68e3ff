"""A saved procedure, or a result of `detect`, opened for review."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from haustra.colon.anatomy import Colon
from haustra.detection import summary as result
from haustra.errors import HaustraError
from haustra.procedure.examination import Examination
from haustra.procedure.record import COLON, EVENTS, VIDEO, Event, read_events
from haustra.storage.files import existing


@dataclass(frozen=True)
class Saved:
    folder: Path
    examination: Examination
    """With every event and every later verdict applied."""
    video: Path | None
    review: Path
    """Where later verdicts go. The record itself is never changed."""

    @property
    def is_procedure(self) -> bool:
        return (self.folder / EVENTS).exists()

    def events(self, *kinds: str) -> Iterator[Event]:
        events = read_events(self.folder / EVENTS)[1] if self.is_procedure else ()
        return (event for event in events if event["kind"] in kinds)


def open_saved(folder: Path) -> Saved:
    if (existing(folder) / EVENTS).exists():
        header, events = read_events(folder / EVENTS)
        colon = Colon.load(folder / COLON) if (folder / COLON).exists() else None
        video, review = folder / VIDEO, folder / "review.jsonl"
    elif (folder / result.SUMMARY).exists():
        summary = result.Summary.read(folder)
        header, events, colon = vars(summary) | {"video": True}, _as_events(summary), None
        # Running `detect` anew gives other findings, to which the old verdicts do not apply.
        video, review = folder / result.VIDEO, folder / f"review-{summary.fingerprint}.jsonl"
    else:
        raise HaustraError(
            f"{folder}: it holds no {EVENTS} or {result.SUMMARY}. Give one recording's folder."
        )
    try:
        examination = Examination(header, colon)
        for event in (events, read_events(review)[1] if review.exists() else ()):
            for each in event:
                examination.apply(each)
    except (KeyError, TypeError, IndexError):
        raise HaustraError(f"{folder}: its events have been altered, and no longer make sense.") from None
    return Saved(folder, examination, video if video.exists() and video.stat().st_size else None, review)


def _as_events(summary: result.Summary) -> Iterator[Event]:
    for finding in summary.findings:
        yield {"kind": "finding", "t": finding.last_s, "finding": asdict(finding)}
    yield {"kind": "tick", "t": summary.duration_s, "frames": summary.frames}
    yield {"kind": "end", "t": summary.duration_s}
