import threading
from itertools import count, islice

import pytest

from capmend.support.threads import parallel_map


def test_work_runs_side_by_side_and_results_keep_their_order():
    second_done = threading.Event()

    def work(number):
        second_done.set() if number else second_done.wait(30)
        return number, second_done.is_set()

    assert list(parallel_map(work, range(2), threads=2)) == [(0, True), (1, True)]


def test_an_endless_input_is_read_only_a_little_ahead():
    numbers = count()
    assert list(islice(parallel_map(str, numbers, threads=2, ahead=5), 3)) == ["0", "1", "2"]
    assert next(numbers) == 3 + 5


def test_an_error_reaches_the_caller_and_ends_the_work():
    numbers = count()
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda number: 1 / number, numbers, threads=1, ahead=5))
    assert next(numbers) == 1 + 5
