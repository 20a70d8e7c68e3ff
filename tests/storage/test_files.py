import numpy as np
import pytest

from haustra.errors import HaustraError
from haustra.storage.files import number_order
from haustra.storage.formats import Format


def test_names_sort_by_their_numbers():
    assert sorted(["f10", "F2", "f1"], key=number_order) == ["f1", "F2", "f10"]


def test_arrays_read_back_unless_the_file_is_newer_or_of_another_kind(tmp_path):
    grid = np.arange(6).reshape(2, 3).T
    Format("thing", 2).write_arrays(tmp_path / "f", {"n": 1}, {"grid": grid})
    content, arrays = Format("thing", 2).read_arrays(tmp_path / "f")
    assert content == {"n": 1}
    assert np.array_equal(arrays["grid"], grid)
    with pytest.raises(HaustraError, match="Upgrade"):
        Format("thing", 1).read_arrays(tmp_path / "f")
    with pytest.raises(HaustraError, match="not a other file"):
        Format("other", 2).read_arrays(tmp_path / "f")
