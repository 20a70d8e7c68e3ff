import numpy as np
import pytest

from haustra.evaluation.tracking import counting_statistics


def test_a_polyp_listed_twice_and_two_that_share_a_finding_are_counted():
    several, alone = [(0, {1, 2}), (0, {2}), (0, {3}), (0, set())], [(1, {1})]
    figures = {name: figure(np.ones(2)) for name, figure in counting_statistics([several, alone]).items()}
    assert figures == pytest.approx({"findings_per_polyp": 5 / 4, "wrong_merges": 2 / 3})
    assert np.isnan(counting_statistics([alone])["wrong_merges"](np.ones(2)))
