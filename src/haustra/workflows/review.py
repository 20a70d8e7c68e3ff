"""`haustra review`."""

from dataclasses import dataclass
from pathlib import Path

from haustra.console.replay import Replay
from haustra.console.server import listen
from haustra.console.showing import OnReady, open_in_browser, show
from haustra.detection.summary import Summary
from haustra.pages.procedure_report import write_procedure_report
from haustra.procedure import exports
from haustra.procedure.examination import Examination
from haustra.procedure.record import keep_private
from haustra.procedure.saved import open_saved
from haustra.storage.files import StrPath, sweep


@dataclass(frozen=True)
class Reported:
    folder: Path
    examination: Examination
    labelled_pictures: int

    @property
    def summary(self) -> Summary:
        return self.examination.summary()


def report(folder: StrPath) -> Reported:
    """Write the report, tables and labels of a saved procedure, even of one that was cut off.

    For a result of `detect`, which has its report, write the verdicts' table and labels.
    """
    saved = open_saved(Path(folder))
    sweep(saved.folder)
    exports.write_findings(saved)
    labelled = exports.write_labels(saved)
    if saved.is_procedure:
        exports.write_detections(saved)
        exports.write_poses(saved)
        saved.examination.summary().write(saved.folder)
        write_procedure_report(saved)
        keep_private(saved.folder)
    return Reported(saved.folder, saved.examination, labelled)


def review(folder: StrPath, *, port: int = 0, on_ready: OnReady = open_in_browser) -> Reported:
    """Replay a saved procedure or a result of `detect` on the console, to confirm or dismiss its findings."""
    with listen(port) as listener:
        show(Replay(open_saved(Path(folder))), listener, on_ready)
    return report(folder)
