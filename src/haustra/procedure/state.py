"""What a procedure's events add up to. The console, the report and every table read this."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from haustra.detection.findings import Finding
from haustra.detection.summary import Summary, Timeline
from haustra.procedure import events
from haustra.procedure.details import Details, Polyp
from haustra.procedure.quality import Quality, measure

if TYPE_CHECKING:
    from haustra.colon.anatomy import Colon, Target
    from haustra.procedure.guidance import Place, TipPath


@dataclass(frozen=True)
class ReviewedFinding:
    """A finding, with what a person said of it.

    Attributes:
        finding: What the machine found.
        verdict: `confirmed`, `dismissed`, `excluded`, or empty until it is reviewed.
        note: The person's own words.
        earlier: Where the verdict came from, if it was given on an earlier analysis of the same input.
        polyp: Its size, shape, site, resection and histology, as far as they have been entered.
    """

    finding: Finding
    verdict: events.VerdictValue = ""
    note: str = ""
    earlier: events.EarlierReview | None = None
    polyp: Polyp = Polyp()  # noqa: RUF009


class Procedure:
    """One recording or live procedure, with every verdict applied.

    Attributes:
        findings: By their ids.
        unmatched: Verdicts on an earlier analysis that fit none of these findings.
        time_s: Its length so far.
        cecum_s: When the cecum was reached, or None if nobody has marked that.
        cecum_reached: Whether it was reached, or None if nobody has said.
        details: Its date, endoscopist and the like, as far as they have been entered.
        views: Each change of the view's state.
        health_changes: Each change of a live procedure's health. `sensitivity_changes` is alike.
    """

    def __init__(self, header: events.Header, colon: "Colon | None" = None) -> None:
        self.header = header
        self.path: TipPath | None = None
        if colon:
            from haustra.procedure import guidance  # It brings in SciPy, which video alone does not need.

            self.path = guidance.TipPath(colon)
        self.findings: dict[int, ReviewedFinding] = {}
        self.unmatched: list[ReviewedFinding] = []
        self.timeline = Timeline()
        self.time_s = 0.0
        self.cecum_s: float | None = None
        self.cecum_reached: bool | None = None
        self.details = Details()
        self.views: list[events.ViewChange] = []
        self.health_changes: list[events.Health] = []
        self.sensitivity_changes: list[events.Sensitivity] = []
        self.sensitivity = 0
        self.has_poses = False
        self.end: events.End | None = None
        self.revision = 0
        """Goes up whenever a finding changes."""
        self._tick = events.Tick(0)

    def apply(self, event: events.Stored) -> None:
        self.time_s = max(self.time_s, event.time_s)
        match event:
            case events.StoredBoxes():
                self.timeline.add(event.time_s, event.boxes[0].score)
            case events.StoredPoses():
                self.has_poses = True
            case events.StoredTip() if self.path:
                self.path.add(event, withdrawing=self.cecum_s is not None)
            case events.StoredFinding(finding):
                self.findings.setdefault(finding.id, ReviewedFinding(finding))
                self._change(finding.id, finding=finding)
            case events.Verdict():
                self._change(event.id, verdict=event.value, earlier=None)
            case events.Note():
                self._change(event.id, note=event.value)
            case events.PolypFields():
                self._change(event.id, polyp=event.value)
            case events.ProcedureFields():
                self.details = event.value
            case events.EarlierReview(id=0):
                self.unmatched.append(
                    ReviewedFinding(event.finding, event.verdict, event.note, event, event.polyp)
                )
            case events.EarlierReview():
                self._change(
                    event.id, verdict=event.verdict, note=event.note, earlier=event, polyp=event.polyp
                )
            case events.Cecum():
                self.cecum_s = event.time_s if event.value is True else None
                self.cecum_reached = event.value is True if event.value else None
            case events.ViewChange():
                self.views.append(event)
            case events.Health():
                self.health_changes.append(event)
            case events.Sensitivity():
                self.sensitivity = event.value
                self.sensitivity_changes.append(event)
            case events.Tick():
                self._tick = event
            case events.End():
                self.end = event

    def _change(self, finding_id: int, **changes: object) -> None:
        if finding_id in self.findings:
            self.findings[finding_id] = replace(self.findings[finding_id], **changes)  # type: ignore[arg-type]
            self.revision += 1

    def reviewed(self) -> list[ReviewedFinding]:
        """The findings, in the order of their ids."""
        return [self.findings[finding_id] for finding_id in sorted(self.findings)]

    def place(self, finding: Finding) -> "Place | None":
        """Where in the CT a finding lies; None without a plan, or if the tip was lost."""
        return self.path.place(finding.best_s - self.header.delay_s) if self.path else None

    @property
    def quality(self) -> Quality:
        """The time inside the body, the usable view and the withdrawal time, so far."""
        return measure(self)

    @property
    def withdrawal_s(self) -> float | None:
        """From the cecum until the scope left the body, or None if the cecum is not marked."""
        return self.quality.withdrawal_s

    @property
    def unseen_targets(self) -> list["Target"]:
        """The plan's targets that no confirmed finding lies at."""
        places = (self.place(each.finding) for each in self.findings.values() if each.verdict == "confirmed")
        seen = {place.target for place in places if place}
        return [target for target in self.path.colon.targets if target.name not in seen] if self.path else []

    @property
    def missed_targets(self) -> list["Target"]:
        """The unseen targets that the tip has left behind; once the procedure has ended, all of them."""
        passed = self.path.passed if self.path else ()
        return [target for target in self.unseen_targets if self.end or target in passed]

    def summary(self) -> Summary:
        """What `findings.json` holds."""
        header = self.header
        damage = self.end.damage if self.end else "The record stops before the procedure's end."
        return Summary(
            header.name,
            header.is_video,
            header.model,
            header.threshold,
            frames=self._tick.frames,
            duration_s=round(self.time_s, 4),
            hidden_frames=self._tick.hidden_frames,
            partial=bool(damage),
            damage=damage,
            synthetic=header.synthetic,
            origin=header.origin,
            fingerprint=header.fingerprint,
            min_score=header.threshold if header.min_score is None else header.min_score,
            has_endoscopy=self._tick.has_endoscopy,
            findings=[each.finding for each in self.reviewed()],
        )
