import threading

import joblib
import pytest

from riemann_sklearn._parallel import map_in_threads


def test_results_keep_their_order_and_errors_come_through():
    assert map_in_threads(lambda i: i * i, range(100), 2) == [i * i for i in range(100)]
    with pytest.raises(ZeroDivisionError):
        map_in_threads(lambda i: 1 / (i - 50), range(100), 2)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_no_threads_start_inside_a_parallel_loop(backend):
    def stays_on_its_thread():
        threads = map_in_threads(lambda _: threading.get_ident(), range(20), -1)
        return set(threads) == {threading.get_ident()}

    assert all(
        joblib.Parallel(2, backend=backend)(joblib.delayed(stays_on_its_thread)() for _ in range(2))
    )
