"""The typed events of a procedure. Each is a line of `events.jsonl`, or of a review's own file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from haustra.detection.findings import Finding
from haustra.procedure.details import Details, Polyp

LONGEST_NOTE = 500
VerdictValue = Literal["confirmed", "dismissed", "excluded", ""]
"""`dismissed` means "not a polyp". `excluded` is for a duplicate, or whatever else is not to be counted."""
ViewState = Literal["outside", "no picture", "usable", "blurred", "dark", "red-out", "flooded"]


@dataclass(frozen=True)
class Header:
    """The first line of `events.jsonl`. `Summary` explains the fields that it shares."""

    name: str
    origin: str
    video: bool
    """Whether there were frames, and not poses alone."""
    model: str = ""
    threshold: float = 0.0
    delay_s: float = 0.0
    """How much later than its pose a frame arrives."""
    synthetic: bool = False
    is_video: bool = True
    min_score: float | None = None
    """As the user gave it."""
    fingerprint: str = ""
    """Empty for a live procedure, which cannot be computed again."""
    run: str = ""
    """Names the review that belongs to these findings. Every new analysis has a new one."""
    stride: Annotated[int, Field(ge=1)] = 1


@dataclass(frozen=True, kw_only=True)
class Timed:
    time_s: Annotated[float, Field(alias="t", allow_inf_nan=False)] = 0.0


@dataclass(frozen=True)
class Verdict(Timed):
    """A person judged the finding `id` at `time_s`, or took that back with `""`.

    It is `confirmed` if it is a polyp, and `dismissed` if it is not. A duplicate, or anything else that is
    not to be counted, is `excluded`.
    """

    id: int
    value: VerdictValue
    kind: Literal["verdict"] = "verdict"


@dataclass(frozen=True)
class Note(Timed):
    """A person's note on the finding `id`."""

    id: int
    value: Annotated[str, Field(max_length=LONGEST_NOTE)]
    kind: Literal["note"] = "note"


@dataclass(frozen=True)
class Cecum(Timed):
    """A person marked the cecum as reached at `time_s`, or as `"not reached"`. `False` takes either back."""

    value: bool | Literal["not reached"]
    kind: Literal["cecum"] = "cecum"


@dataclass(frozen=True)
class PolypFields(Timed):
    """A person described the finding `id`. `value` replaces all that was entered for it before."""

    id: int
    value: Polyp
    kind: Literal["polyp"] = "polyp"


@dataclass(frozen=True)
class ProcedureFields(Timed):
    """A person described the procedure. `value` replaces all that was entered before."""

    value: Details
    kind: Literal["details"] = "details"


@dataclass(frozen=True)
class ViewChange(Timed):
    """The view is in this state from `time_s` until the next change."""

    state: ViewState
    kind: Literal["view"] = "view"


@dataclass(frozen=True)
class Sensitivity(Timed):
    """A person set the sensitivity, from -2 to 2. Each step up lowers the threshold by 13%."""

    value: Annotated[int, Field(ge=-2, le=2)]
    kind: Literal["sensitivity"] = "sensitivity"


@dataclass(frozen=True)
class Health(Timed):
    """What is wrong with each part of a live procedure; an empty text if nothing is."""

    health: dict[str, str]
    kind: Literal["health"] = "health"


@dataclass(frozen=True)
class End(Timed):
    """The last event. `damage` says what was lost, if anything was."""

    damage: str = ""
    kind: Literal["end"] = "end"


@dataclass(frozen=True)
class Tick(Timed):
    """The counts so far."""

    frames: int
    hidden_frames: int = 0
    has_endoscopy: bool = True
    kind: Literal["tick"] = "tick"


@dataclass(frozen=True)
class StoredBox:
    xyxy: list[float]
    score: float
    label: str
    track: int | Literal[""]
    """The id of its finding."""


@dataclass(frozen=True)
class StoredBoxes(Timed):
    frame: int
    boxes: Annotated[list[StoredBox], Field(min_length=1)]
    file: str = ""
    kind: Literal["boxes"] = "boxes"


@dataclass(frozen=True)
class StoredMarks(Timed):
    boxes: list[list[int]]
    """As the console showed them: the finding's id or 0, then the corners in the video's pixels."""
    kind: Literal["marks"] = "marks"


@dataclass(frozen=True)
class StoredFinding(Timed):
    finding: Finding
    kind: Literal["finding"] = "finding"


@dataclass(frozen=True)
class Joined(Timed):
    """At the video's end, the findings `ids` turned out to show the same polyp as the earlier finding `id`.

    They are gone. It now has their times, and the best view of all.
    """

    id: int
    ids: tuple[int, ...]
    kind: Literal["joined"] = "joined"


Matrix = list[list[float | None]]


@dataclass(frozen=True)
class StoredPoses(Timed):
    position_mm: Matrix
    direction: Matrix
    tracker_from_reference: Matrix | None
    kind: Literal["poses"] = "poses"


@dataclass(frozen=True)
class StoredTip(Timed):
    state: str
    reason: str
    arc_mm: float
    low_mm: float
    high_mm: float
    colon: list[list[int]]
    scope: list[list[int]]
    colon_radius: list[int] = field(default_factory=list)
    """For each point of `colon`, the ball that holds the true point 9 times in 10."""
    markers: list[list[float]] = field(default_factory=list)
    """A shape model's own estimate: each marker's position, then such a radius."""
    kind: Literal["tip"] = "tip"


@dataclass(frozen=True)
class BestView:
    """A finding's best view, as a person chose it.

    Attributes:
        frame: Its frame in the input, at `time_s`.
        xyxy: The box in that frame's pixels. Empty if the record does not tell how its images lie in them.
        picture_xyxy: The box in `image`, which is a path in the record's folder.
        is_plain: False if it comes from a video that has marks drawn on this frame.
        file: The image file that the frame came from, if any.
    """

    frame: int
    time_s: float
    xyxy: tuple[float, ...]
    picture_xyxy: tuple[float, ...]
    image: Annotated[str, Field(pattern=r"^reviewed/[0-9a-f]+\.jpg$")]
    is_plain: bool = True
    file: str = ""

    @property
    def marked_image(self) -> str:
        """The same image with the box drawn on it."""
        return self.image.replace(".jpg", "-marked.jpg")


@dataclass(frozen=True)
class Corrections:
    """How a person has changed a finding.

    Attributes:
        view: The best view that they chose, or None if it is the machine's.
        parts: What it was before a merge or a new box.
        is_added: Whether the machine missed it.
        is_split: Whether it is half of a finding that they split.
    """

    view: BestView | None = None
    parts: tuple[Finding, ...] = ()
    is_added: bool = False
    is_split: bool = False


@dataclass(frozen=True)
class Add(Timed):
    """A person added a polyp that the machine missed. It is confirmed from the start."""

    id: int
    view: BestView
    kind: Literal["add"] = "add"


@dataclass(frozen=True)
class Redraw(Timed):
    """A person moved or redrew the box of the finding `id`, in its best view or in a better one."""

    id: int
    view: BestView
    kind: Literal["redraw"] = "redraw"


@dataclass(frozen=True)
class Merge(Timed):
    """A person said that the finding `id` is the same polyp as `into`, which takes its place."""

    id: int
    into: int
    kind: Literal["merge"] = "merge"


@dataclass(frozen=True)
class SplitFinding(Timed):
    """A person said that the finding `id` is another polyp from `time_s` on.

    The half without its best view becomes the finding `new_id`, with `view` and `confidence`.
    """

    id: int
    new_id: int
    view: BestView
    confidence: float
    kind: Literal["split"] = "split"


@dataclass(frozen=True)
class Undo(Timed):
    """A person took back their last edit that still stands."""

    kind: Literal["undo"] = "undo"


@dataclass(frozen=True)
class Blank(Timed):
    """A person had the images from `start_s` to `end_s` blanked. That cannot be undone."""

    start_s: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    end_s: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    xyxy: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt] | None = None
    """The area, in the pixels of the record's images; or None for the whole of them."""
    still: int | None = None
    """Stills all have the time 0. This is the frame of one of them, or None for all."""
    kind: Literal["blank"] = "blank"

    def covers(self, frame: int, time_s: float) -> bool:
        return self.start_s - 1e-3 <= time_s <= self.end_s + 1e-3 and self.still in (None, frame)

    def touches(self, xyxy: Sequence[float]) -> bool:
        area = self.xyxy
        return not (area and xyxy) or all(area[n] < xyxy[n + 2] and xyxy[n] < area[n + 2] for n in (0, 1))


@dataclass(frozen=True)
class Blanked(Timed):
    """The first `count` blanks have been carried out in every stored image."""

    count: int
    kind: Literal["blanked"] = "blanked"


@dataclass(frozen=True)
class EarlierReview(Timed):
    """A verdict, a note and fields from an earlier analysis of the same input."""

    id: int
    """The finding that they now belong to, or 0 if none fits."""
    finding: Finding
    """As the person saw it."""
    verdict: VerdictValue
    note: str
    image: Annotated[str, Field(pattern=r"^(reviewed/[0-9a-f]+\.jpg)?$")]
    """Its plain best view, in the record's folder."""
    polyp: Polyp = Polyp()  # noqa: RUF009
    corrections: Corrections = Corrections()
    kind: Literal["earlier"] = "earlier"


Decision = (
    Verdict
    | Note
    | Cecum
    | PolypFields
    | ProcedureFields
    | Add
    | Redraw
    | Merge
    | SplitFinding
    | EarlierReview
)
Edit = Decision | Undo | Blank | Blanked
"""What a person decided."""
Stored = (
    Edit
    | Sensitivity
    | Health
    | ViewChange
    | End
    | Tick
    | StoredBoxes
    | StoredMarks
    | StoredFinding
    | Joined
    | StoredPoses
    | StoredTip
)
