import signal
import threading
import time

import joblib
import pytest

from riemann_sklearn._parallel import map_in_threads, map_on_backend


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


@pytest.mark.parametrize(
    "settings",
    [
        {"prefer": "processes"},
        {"prefer": "threads"},
        {"require": "sharedmem"},
        {"backend": "multiprocessing"},
        {"backend": "sequential"},
        {"backend": "loky", "n_jobs": 2},
        {"backend": "threading", "n_jobs": -1},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_every_joblib_configuration_works(settings, n_jobs):
    with joblib.parallel_config(**settings):
        assert map_in_threads(abs, range(-5, 0), n_jobs) == [5, 4, 3, 2, 1]
        assert map_on_backend(abs, lambda i: (-i,), 3, n_jobs, "bar") == [0, 1, 2]


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="It needs POSIX signals")
@pytest.mark.parametrize("on_backend", [False, True])
def test_ctrl_c_stops_the_threads(on_backend):
    done = []

    def chunk(i):
        done.append(i)
        if i == 5:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.02)

    def job(first):
        return map_in_threads(chunk, range(first, first + 500), 2)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        map_on_backend(job, lambda i: (500 * i,), 2, 2) if on_backend else job(0)
    signal.signal(signal.SIGINT, previous)
    time.sleep(0.2)
    count = len(done)
    time.sleep(0.2)
    assert len(done) == count < 500
