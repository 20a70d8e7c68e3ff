"""What a procedure's events add up to. The console, the report and every table read this."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from haustra.detection.findings import Finding
from haustra.detection.summary import Summary, Timeline
from haustra.procedure import events
from haustra.procedure.details import Details
from haustra.procedure.quality import Quality, measure
from haustra.procedure.reviewed import ReviewedFinding, added, blanked, merged, redrawn, split, with_view

if TYPE_CHECKING:
    from haustra.colon.anatomy import Colon, Target
    from haustra.procedure.guidance import Place, TipPath


class Procedure:
    """One recording or live procedure, with every verdict applied.

    Attributes:
        findings: By their ids, as a person has left them.
        found: The machine's own findings by their ids, which no edit changes.
        joined: For each id that was shown for a duplicate, the id of the finding that it was joined to.
        decisions: The person's edits that stand, oldest first.
        blanks: What has been blanked by hand.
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
        self.found: dict[int, Finding] = {}
        self.joined: dict[int, int] = {}
        self.decisions: list[events.Decision] = []
        self.blanks: list[events.Blank] = []
        self.blanks_done = 0
        self._forget_decisions()
        self.timeline = Timeline()
        self.time_s = 0.0
        self.views: list[events.ViewChange] = []
        self.health_changes: list[events.Health] = []
        self.sensitivity_changes: list[events.Sensitivity] = []
        self.sensitivity = 0
        self.has_poses = False
        self.end: events.End | None = None
        self.revision = 0
        """Goes up whenever a finding changes."""
        self._by_track: tuple[int, dict[int, list[ReviewedFinding]]] = (0, {})
        """With the revision that it is for."""
        self._tick = events.Tick(0)

    def _forget_decisions(self) -> None:
        self.findings = {
            key: ReviewedFinding(each, tracks=self._tracks(key)) for key, each in self.found.items()
        }
        self.unmatched: list[ReviewedFinding] = []
        self.cecum_s: float | None = None
        self.cecum_reached: bool | None = None
        self.details = Details()

    def _tracks(self, finding_id: int) -> tuple[int, ...]:
        return finding_id, *sorted(old for old, new in self.joined.items() if new == finding_id)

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
                self.found[finding.id] = finding
                self.findings.setdefault(finding.id, ReviewedFinding(finding, tracks=(finding.id,)))
                self._change(finding.id, finding=finding)
            case events.Joined(finding_id, ids):
                for each in ids:
                    self.joined |= dict.fromkeys(self._tracks(each), finding_id)
                    self.found.pop(each, None)
                    self.findings.pop(each, None)
                self._change(finding_id, tracks=self._tracks(finding_id))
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
            case events.Undo() if self.last_decision:
                self.decisions.pop()
                self._forget_decisions()
                for decision in self.decisions:
                    self._decide(decision)
                self._hide_blanked()
            case events.Blank():
                self.blanks.append(event)
                self._hide_blanked()
            case events.Blanked():
                self.blanks_done = max(self.blanks_done, event.count)
            case _ if isinstance(event, events.Decision):
                self.decisions.append(event)
                self._decide(event)

    def _decide(self, event: events.Decision) -> None:
        findings = self.findings
        match event:
            case events.Verdict():
                self._change(event.id, verdict=event.value, earlier=None)
            case events.Note():
                self._change(event.id, note=event.value)
            case events.PolypFields():
                self._change(event.id, polyp=event.value)
            case events.ProcedureFields():
                self.details = event.value
            case events.Cecum():
                self.cecum_s = event.time_s if event.value is True else None
                self.cecum_reached = event.value is True if event.value else None
            case events.Add():
                findings[event.id] = added(event.id, event.view)
            case events.Redraw() if event.id in findings:
                findings[event.id] = redrawn(findings[event.id], event.view)
            case events.Merge() if len({event.id, event.into} & findings.keys()) == 2:
                findings[event.into] = merged(findings[event.into], findings.pop(event.id))
            case events.SplitFinding() if event.id in findings:
                findings[event.id], findings[event.new_id] = split(findings[event.id], event)
            case events.EarlierReview():
                self._take_over(event)
        self.revision += 1

    def _take_over(self, event: events.EarlierReview) -> None:
        now = self.findings.get(event.id) or ReviewedFinding(
            replace(event.finding, id=event.id or event.finding.id)
        )
        view = event.corrections.view or now.corrections.view  # Half of a split has no other.
        corrections = replace(event.corrections, view=view)
        now = ReviewedFinding(
            now.finding, event.verdict, event.note, event, event.polyp, corrections, now.tracks
        )
        if event.id:
            self.findings[event.id] = with_view(now, view) if view else now
        else:
            self.unmatched.append(now)

    def _hide_blanked(self) -> None:
        for blank in self.blanks:
            self.findings = {key: blanked(each, blank) for key, each in self.findings.items()}
            self.unmatched = [blanked(each, blank) for each in self.unmatched]
        self.revision += 1

    @property
    def last_decision(self) -> events.Decision | None:
        """What `Undo` would take back. It does not reach into an earlier analysis."""
        last = self.decisions[-1] if self.decisions else None
        return None if isinstance(last, events.EarlierReview) else last

    @property
    def free_id(self) -> int:
        """For a finding that a person makes."""
        return max((*self.found, *self.joined, *self.findings), default=0) + 1

    def finding_of(self, track: int, time_s: float) -> ReviewedFinding | None:
        """The finding that a box of the machine's finding `track` belongs to, after any merge or split."""
        if self._by_track[0] != self.revision:
            self._by_track = self.revision, defaultdict(list)
            for each in self.findings.values():
                for its_track in each.tracks:
                    self._by_track[1][its_track].append(each)

        def distance_s(each: ReviewedFinding) -> float:
            return min(max(start_s - time_s, time_s - end_s) for start_s, end_s in each.finding.appearances)

        return min(self._by_track[1].get(track, ()), key=distance_s, default=None)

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
            stride=header.stride,
        )
