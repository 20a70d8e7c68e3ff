import numpy as np
import pytest
from drawn_colons import draw, volume

from haustra.colon.surface import Surface


def test_the_stl_of_a_ball_is_in_lps_faces_outwards_and_holds_its_volume(tmp_path):
    Surface.of(volume(draw([40, -60, 200], 30)).cropped()).write_stl(tmp_path / "ball.stl")
    content = (tmp_path / "ball.stl").read_bytes()
    assert b"SPACE=LPS" in content[:80]
    facets = np.frombuffer(content[84:], np.uint8).reshape(int.from_bytes(content[80:84], "little"), 50)
    corners_mm = facets[:, 12:48].copy().view("<f4").reshape(-1, 3, 3) - [40, -60, 200]
    assert np.linalg.norm(corners_mm, axis=2) == pytest.approx(30, abs=1.5)
    assert np.linalg.det(corners_mm).sum() / 6 == pytest.approx(4 / 3 * np.pi * 30**3, rel=0.05)
