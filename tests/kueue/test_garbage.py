import gc

import pytest

from clusterhub.kueue.garbage import collecting_seldom


def test_readings_that_overlap_or_fail_leave_the_collector_as_it_was():
    usual, first, second = gc.get_threshold(), collecting_seldom(), collecting_seldom()
    first.__enter__()
    with pytest.raises(KeyError), second:
        assert gc.get_threshold()[0] > usual[0]
        first.__exit__(None, None, None)
        raise KeyError
    assert gc.get_threshold() == usual
