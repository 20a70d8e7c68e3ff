"""A reviewed result of `detect` and a reviewed procedure, as release 0.1 wrote them from drawn video."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from footage import polyp_view, rows

import haustra
from haustra.labels.read import read_labels

RELEASED = Path(__file__).parent / "records"


@pytest.mark.parametrize("name", ["case", "procedure-1"])
def test_a_record_opens_whole_and_is_reported_again_with_nothing_lost(tmp_path, name):
    folder, old = shutil.copytree(RELEASED / name, tmp_path / name), RELEASED / name
    (folder / "findings.csv").write_text(edited := (old / "findings.csv").read_text() + "my own row\n")
    for _ in range(2):
        reported = haustra.report(folder)
    stored = json.loads((old / "findings.json").read_text())
    now = json.loads(json.dumps(vars(reported.summary), default=vars))
    for theirs, ours in zip([stored, *stored["findings"]], [now, *now["findings"]], strict=True):
        assert {
            key: ours[key] for key in theirs.keys() - {"format", "version", "findings"}
        }.items() <= theirs.items()
    added = dict.fromkeys(("size_mm", "paris", "site", "resection", "histology"), "")
    assert rows(folder / "findings.csv") == [row | added for row in rows(old / "findings.csv")]
    assert [(row["verdict"], row["note"]) for row in rows(folder / "findings.csv")] == [
        ("confirmed", "flat"),
        ("dismissed", ""),
    ]
    assert [len(image.xyxy) for image in read_labels(folder / "labels").sound().images] == [1, 0]
    assert (folder / "written-by-0.1/findings.csv").read_text() == edited
    assert reported.report == folder / "report.html"
    assert any(reported.procedure.timeline.scores) and reported.video
    for path in [*old.glob("*.json*"), *old.glob("*.mp4"), old / "detections.csv", *old.glob("findings/*")]:
        assert (folder / path.relative_to(old)).read_bytes() == path.read_bytes()


def test_a_procedure_keeps_its_cecum_its_places_and_its_poses():
    procedure = haustra.open_record(RELEASED / "procedure-1").procedure
    assert (procedure.withdrawal_s, procedure.sensitivity) == (4.2, 1)
    assert procedure.place(procedure.findings[1].finding).segment == "cecum"
    assert len(haustra.read_recording(RELEASED / "procedure-1")) == 21


def test_the_released_detector_still_runs(tmp_path):
    command = ["git", "show", "839ed8b:src/haustra/runtime/polyps.onnx"]
    if (
        not shutil.which("git")
        or (shown := subprocess.run(command, cwd=RELEASED, capture_output=True)).returncode
    ):
        pytest.skip("The project's history is not here")
    (tmp_path / "model.onnx").write_bytes(shown.stdout)
    detector = haustra.Detector(tmp_path / "model.onnx")
    assert (detector.threshold, len(detector(polyp_view()))) == (0.453, 1)
