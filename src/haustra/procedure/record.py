"""A record: the folder of a live procedure or of a result of `detect`, and how to open one.

What the machine found is in `events.jsonl`, which never changes once it has ended. What a person decided is
in the review's file beside it. Everything else that a person reads is made from those two.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, count, dropwhile, zip_longest
from pathlib import Path

from filelock import FileLock, Timeout

from haustra.detection.summary import DETECTIONS, SUMMARY, VIDEO, Summary
from haustra.errors import HaustraError
from haustra.procedure import events
from haustra.procedure.log import KINDS, EventLog, read_events, read_header
from haustra.procedure.state import Procedure
from haustra.storage.files import StrPath, existing
from haustra.storage.formats import validated
from haustra.storage.tables import read_table

EVENTS, PLAIN_VIDEO, COLON = "events.jsonl", "video.mp4", "colon.safetensors"
BULKY = ("boxes", "marks", "poses")
"""The kinds of event that come with every frame, and that no finding, place or figure depends on."""


@dataclass(frozen=True)
class Record:
    """A record that has been opened.

    Attributes:
        folder: Where it lies.
        procedure: Its findings, with every verdict and note.
    """

    folder: Path
    procedure: Procedure

    @property
    def summary(self) -> Summary:
        """What `findings.json` holds."""
        return self.procedure.summary()

    @property
    def video(self) -> Path | None:
        """The redacted video, if there is one."""
        path = self.folder / (VIDEO if self.procedure.header.fingerprint else PLAIN_VIDEO)
        return path if path.exists() and path.stat().st_size else None

    def events(self, *kinds: str) -> Iterator[events.Stored]:
        """The machine's events of these kinds, such as `"boxes"`. Each box names its finding as it ended."""
        joined = self.procedure.joined
        for event in read_events(self.folder / EVENTS, kinds) if (self.folder / EVENTS).exists() else ():
            if isinstance(event, events.StoredBoxes) and joined:
                event.boxes[:] = [
                    replace(box, track=joined.get(box.track or 0, box.track)) for box in event.boxes
                ]
            yield event


def is_record(folder: Path) -> bool:
    return (folder / EVENTS).exists() or (folder / SUMMARY).exists()


def open_record(folder: StrPath, without: Collection[str] = ()) -> Record:
    """Open a live procedure's folder, even one that was cut off, or one recording's result from `detect`.

    Blanking that was cut off is finished first.

    Args:
        folder: The record's folder.
        without: Kinds of the machine's events to pass over, such as `"boxes"`, to open a long record sooner.

    Raises:
        HaustraError: If the folder is neither, or its files have been altered.
    """
    record = read_record(folder, without)
    if record.procedure.blanks[record.procedure.blanks_done :]:
        from haustra.procedure.blanking import finish_blanks  # It imports this module.

        finish_blanks(record)
    return record


def read_record(folder: StrPath, without: Collection[str] = ()) -> Record:
    """`open_record` that writes nothing."""
    folder, colon = existing(folder), None
    if not is_record(folder):
        raise HaustraError(f"{folder}: it holds no {EVENTS} or {SUMMARY}. Give one recording's folder.")
    if (folder / EVENTS).exists():
        header = validated(read_header(folder / EVENTS), events.Header, folder / EVENTS)
        found = read_events(folder / EVENTS, KINDS - {*without} if without else None, shapes=False)
    else:
        header, found = _without_log(folder)
    if (folder / COLON).exists():
        from haustra.colon.anatomy import Colon

        colon = Colon.load(folder / COLON)
    procedure, review = Procedure(header, colon), review_file(folder, header)
    for event in found:
        procedure.apply(event)
    # What was decided during a live procedure starts the review's file too, and counts once.
    pairs = zip_longest(read_events(review) if review.exists() else (), list(procedure.decisions))
    for edit, _ in dropwhile(lambda pair: pair[0] == pair[1], pairs):
        if edit:
            procedure.apply(edit)
    return Record(folder, procedure)


def add_edit(record: Record, edit: events.Edit) -> None:
    """Store a person's edit, and apply it."""
    with closing(EventLog(review_file(record.folder, record.procedure.header), {})) as review:
        review.append(edit)
    record.procedure.apply(edit)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """For a review or a new analysis. With both at once, verdicts would go to findings that are replaced."""
    try:
        lock = FileLock(folder / ".review.lock").acquire(blocking=False)
    except Timeout:
        raise HaustraError(f"{folder}: it is being reviewed or analysed. Let that finish first.") from None
    with lock:
        yield


def review_file(folder: Path, header: events.Header) -> Path:
    return folder / (f"review-{header.run}.jsonl" if header.run else "review.jsonl")


def _without_log(folder: Path) -> tuple[events.Header, Iterator[events.Stored]]:
    """Release 0.1's `detect` stored a summary and a table, and no events."""
    old = Summary.read(folder)
    kept = {
        name: getattr(old, name) for name in ("model", "threshold", "synthetic", "is_video", "fingerprint")
    }
    boxes = defaultdict(list)
    with suppress(HaustraError):  # Only the timeline is drawn from it.
        for row in read_table(folder / DETECTIONS, {"time_s": (), "score": ()}):
            boxes[row.number("time_s")].append(events.StoredBox([], row.number("score"), "", ""))
    return events.Header(old.name, old.origin, True, run=old.fingerprint, **kept), chain(
        (events.StoredBoxes(0, each, time_s=time_s) for time_s, each in boxes.items()),
        (events.StoredFinding(finding) for finding in old.findings),
        [events.Tick(old.frames, old.hidden_frames), events.End(old.damage, time_s=old.duration_s)],
    )


def new_folder(out: Path, name: str) -> Path:
    """A folder that did not exist, which only its owner can enter."""
    out.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := out / f"{name}-{number}").mkdir(mode=0o700)
            break
    return folder


def keep_private(folder: Path) -> None:
    for path in folder.rglob("*"):
        if not path.is_symlink():
            with suppress(FileNotFoundError):  # A draft may have moved since it was listed.
                path.chmod(0o700 if path.is_dir() else 0o600)
