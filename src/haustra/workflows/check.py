"""`haustra check`."""

from dataclasses import dataclass
from pathlib import Path

from haustra.errors import HaustraError
from haustra.labels.splits import MORE_PATIENTS, split
from haustra.labels.summary import DatasetSummary
from haustra.labels.types import Fault
from haustra.pages.check_report import write_check_report
from haustra.pages.contact_sheet import contact_sheet
from haustra.storage.digests import content_digest
from haustra.storage.files import StrPath, listed
from haustra.storage.outputs import Output, numbered
from haustra.workflows.training_data import TrainingData

PAGE = "check.html"


@dataclass(frozen=True)
class Checked:
    """What `check` found.

    Attributes:
        sides: `training` and `validation`, split as `train` would split them.
        faults: The fatal ones first.
        page: The report that was written.
    """

    sides: dict[str, DatasetSummary]
    faults: list[Fault]
    page: Path

    @property
    def is_sound(self) -> bool:
        """Whether no fault would stop training."""
        return not any(fault.fatal for fault in self.faults)


def check(data: TrainingData, out: StrPath = ".", *, seed: int = 0) -> Checked:
    """Read the data as `train` would, and write a page about it.

    Args:
        data: What to read.
        out: Gets `check.html`, or `check-2.html` and so on if that is a person's or is about other data.
        seed: Chooses what is held out, as in `train`.

    Returns:
        What was read and every fault. Faults are returned, not raised.

    Raises:
        HaustraError: No data is given, or a path does not exist.
    """
    if not (data.stills or data.clear or data.videos or data.intervals):
        raise HaustraError("There is nothing to check. Give --stills, --clear, --videos or --intervals.")
    if Path(out).is_file():
        raise HaustraError(f"{out}: this is a file. Give a folder as --out.")
    stills, validation = data.survey_labels(data.stills), data.survey_labels(data.validation)
    footage, footage_faults = data.survey_footage()
    parts = split(stills.images, footage, validation.images if data.validation else None, seed)
    faults = [*stills.faults, *validation.faults, *footage_faults, *parts.faults]
    if data.stills and parts.lack and not any(fault.fatal for fault in faults):
        faults.append(Fault(listed(data.stills)[0], parts.lack, MORE_PATIENTS))
    sheet, unseen = contact_sheet(parts)
    sides = {
        "training": DatasetSummary.of(parts.stills, parts.footage),
        "validation": DatasetSummary.of(parts.validation, parts.validation_footage),
    }
    faults = sorted(dict.fromkeys([*faults, *unseen]), key=lambda fault: not fault.fatal)
    videos = [*listed(data.intervals or ()), *{interval.source.path for interval in footage}]
    content = content_digest([*stills.inputs, *validation.inputs, *videos])
    outputs = (Output(Path(out), content, [page.name]) for page in numbered(Path(PAGE)))
    output = next(each for each in outputs if not each.obstacle())
    options = (data.stills, data.clear, data.videos, data.intervals, data.validation, data.images)
    given = [path for paths in options for path in listed(paths or ())]
    with output.writing() as draft:
        write_check_report(draft / output.names[0], sides, faults, sheet, data.keep_classes, given)
    return Checked(sides, faults, Path(out) / output.names[0])
