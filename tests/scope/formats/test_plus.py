import numpy as np
import pytest

from haustra.errors import HaustraError
from haustra.scope.reading import read_recording

HEADER = """NRRD0004
Seq_Frame0000_Coil10ToTrackerTransform:=0 0 1 5 0 1 0 6 -1 0 0 7 0 0 0 1
Seq_Frame0000_Coil2ToTrackerTransform:=1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1
Seq_Frame0000_Coil2ToTrackerTransformStatus:=INVALID
Seq_Frame0000_Coil2ToReferenceTransform:=1 0 0 9 0 1 0 9 0 0 1 9 0 0 0 1
Seq_Frame0000_ReferenceToTrackerTransform:=1 0 0 1 0 1 0 2 0 0 1 3 0 0 0 1
Seq_Frame0000_Timestamp:=12.5

"""


def test_tools_become_sensors_in_number_order_and_invalid_poses_are_missing(tmp_path):
    (tmp_path / "run.igs.nrrd").write_bytes(HEADER.encode() + bytes(range(256)))
    run = read_recording(tmp_path / "run.igs.nrrd")
    assert (run.name, run.sensors) == ("run", tuple(f"Coil{number}" for number in range(1, 11)))
    np.testing.assert_equal(run.position_mm[0], [[np.nan] * 3] * 9 + [[5, 6, 7]])
    assert run.direction[0, 9].tolist() == [1, 0, 0]
    assert run.tracker_from_reference[0, :3, 3].tolist() == [1, 2, 3]
    with pytest.raises(HaustraError, match=r"no sensor Tip\. Choose from: Coil2, Coil10"):
        read_recording(tmp_path / "run.igs.nrrd", ["Tip"])


@pytest.mark.parametrize(("length", "message"), [(60, "cut short"), (9, "not a PLUS sequence")])
def test_a_header_cut_short_is_refused(tmp_path, length, message):
    (tmp_path / "run.nrrd").write_text(HEADER[:length])
    with pytest.raises(HaustraError, match=message):
        read_recording(tmp_path / "run.nrrd")


@pytest.mark.parametrize(
    ("name", "frames", "missing"),
    [("TransformInterpolationTest.igs.mha", 500, [1]), ("NwirePhantomFreehand.igs.nrrd", 97, [0, 97])],
)
def test_real_sequences_are_read(data, name, frames, missing):
    run = read_recording(data / "tracker" / name)
    assert len(run) == frames
    assert np.isnan(run.position_mm[..., 0]).sum(axis=0).tolist() == missing
