"""`haustra check`."""

from dataclasses import dataclass
from pathlib import Path

from haustra.errors import HaustraError
from haustra.labels.splits import MORE_PATIENTS, split
from haustra.labels.summary import DatasetSummary
from haustra.labels.types import Fault
from haustra.pages.check_report import write_check_report
from haustra.pages.contact_sheet import contact_sheet
from haustra.storage.files import StrPath, listed
from haustra.workflows.training_data import TrainingData

PAGE = "check.html"


@dataclass(frozen=True)
class Checked:
    sides: dict[str, DatasetSummary]
    """`training` and `validation`, split as `train` would split them."""
    faults: list[Fault]
    """The fatal ones first."""
    page: Path

    @property
    def is_sound(self) -> bool:
        return not any(fault.fatal for fault in self.faults)


def check(data: TrainingData, out: StrPath = ".", *, seed: int = 0) -> Checked:
    """Read the data as `train` would, and write `out/check.html`. Faults are returned, not raised."""
    if not (data.stills or data.clear or data.videos or data.intervals):
        raise HaustraError("There is nothing to check. Give --stills, --clear, --videos or --intervals.")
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
    write_check_report(Path(out) / PAGE, sides, faults, sheet, data.keep_classes)
    return Checked(sides, faults, Path(out) / PAGE)
