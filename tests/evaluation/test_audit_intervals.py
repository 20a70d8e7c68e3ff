import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from haustra.evaluation.audit import Indicator, mean_time, rate


@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_a_rates_interval_is_scipys_wilson_interval(outcomes):
    expected = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci(method="wilson")
    assert (rate(outcomes).low, rate(outcomes).high) == pytest.approx(tuple(expected), abs=1e-9)


@given(st.lists(st.integers(0, 2000), min_size=2, max_size=50, unique=True))
def test_a_means_interval_is_scipys_t_interval(times_s):
    low, high = stats.ttest_1samp(times_s, 0).confidence_interval()
    assert (mean_time(times_s).low, mean_time(times_s).high) == pytest.approx((max(low, 0), high))


def test_too_few_procedures_give_no_figure_or_no_interval():
    assert (rate([]), mean_time([]), mean_time([5.0])) == (Indicator(0), Indicator(0), Indicator(1, 5.0))
