import numpy as np
import pytest

from haustra.errors import HaustraError
from haustra.scope.reading import read_recording

MARKERS = "ctmarker\n100 200 300 110 200 300\n100 200 301 110 200 300\n101 200 301 110 200 300\n"


def test_voxels_become_lps_millimetres_and_an_empty_line_is_a_frame_without_sensors(tmp_path):
    (tmp_path / "run.dat").write_text(
        MARKERS + "sensorposanddir\n10 20 30 0 0 -0.83\n\n10 20 31 0 0 -0.83\n\n"
    )
    run = read_recording(tmp_path / "run.dat")
    assert run.markers_mm[0, 0] == pytest.approx([73.8, 147.6, -361.4235])
    assert run.direction[0, 0] == pytest.approx([0, 0, 1])
    assert [poses.working.tolist() for poses in run] == [[True], [False], [True]]
    assert run.time_s[1] == pytest.approx(1 / 6)


@pytest.mark.parametrize(
    ("poses", "message"),
    [("1 2 3 0 0 1\n1 2 3 0", "line 7.*cut short"), ("1 2 3 0 0 1", "3 frames.*has 1"), ("", "no sensorpos")],
)
def test_a_file_cut_short_is_refused(tmp_path, poses, message):
    (tmp_path / "run.dat").write_text(f"{MARKERS}sensorposanddir\n{poses}")
    with pytest.raises(HaustraError, match=message):
        read_recording(tmp_path / "run.dat")


def test_the_second_released_run_lacks_its_second_sensor_in_48_frames(data):
    working = ~np.isnan(read_recording(data / "phantom/colonoscope2_modified2.dat").position_mm[..., 0])
    assert (~working[:, 1] & working[:, 2]).sum() == 48
    assert working[:, 0].all()
