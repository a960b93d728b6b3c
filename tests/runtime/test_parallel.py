"""The thread pool, and living beside other threads, forks and signals."""

import math
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastkm import KMeans, _kernels
from fastkm._data import as_rows
from fastkm._engine.packing import pack
from fastkm._runtime import cost, parallel, threads

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


def test_tasks_run_at_once_and_results_keep_their_order():
    together = threading.Barrier(3, timeout=60)

    def task(i):
        together.wait()
        return i

    assert parallel.run(task, [(i,) for i in range(12)], 3) == list(range(12))


def test_calls_may_nest():
    def outer(i):
        return sum(parallel.run(pow, [(i, p) for p in range(3)], 4))

    assert parallel.run(outer, [(i,) for i in range(9)], 4) == [1 + i + i * i for i in range(9)]


def test_an_error_reaches_the_caller_and_the_pool_lives_on():
    with pytest.raises(ZeroDivisionError):
        parallel.run(divmod, [(1, i) for i in range(-5, 5)], 3)
    assert parallel.run(abs, [(-1,), (-2,)], 3) == [1, 2]


def test_an_interrupt_drops_the_waiting_tasks():
    caller, release, started = threading.current_thread(), threading.Event(), []

    def task(i):
        started.append(i)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        parallel.run(task, [(i,) for i in range(50)], 2)
    release.set()
    meet = threading.Barrier(parallel._pool.size + 1, timeout=60)  # every helper is free again
    parallel.run(meet.wait, [()] * meet.parties, meet.parties)
    assert len(started) <= 2


@pytest.mark.parametrize("n", [1, 64, 65, 100_003])
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("cycles", [0, 1e6, 1e11])
def test_a_split_covers_each_row_once_in_whole_blocks(n, threads, cycles):
    starts, stops = zip(*parallel.split(lambda *ends: ends, n, cycles, threads), strict=True)
    assert (*starts, n) == (0, *stops)
    assert not any(start % parallel.BLOCK_ROWS for start in starts)


def test_long_work_is_cut_up_on_one_thread_too_so_that_signals_are_seen():
    n, long = 64_000, 50 * parallel.LONGEST_TASK
    assert len(parallel.split(max, n, long, 1)) >= 50


@pytest.mark.parametrize(
    ("cpus", "quota", "variable", "expected"),
    [(8, math.inf, "", 8), (8, 3, "", 3), (8, 3, "2,1", 2), (4, 6, "9", 4), (4, 6, "many", 4)],
)
def test_default_threads_are_the_least_allowed(monkeypatch, cpus, quota, variable, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: cpus)
    monkeypatch.setattr(threads, "_quota", lambda: quota)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.default_threads() == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000"}, math.inf),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"pod/job/cpu.max": "200000 100000", "pod/other/cpu.max": "1 100000"}, 2),
        ({"pod/job/cpu.max": "max 100000", "pod/cpu.max": "400000 100000"}, 4),
        ({"cpu,cpuacct/a/cpu.cfs_quota_us": "5", "cpu,cpuacct/a/cpu.cfs_period_us": "1"}, 5),
    ],
)
def test_a_container_quota_is_read(tmp_path, files, expected):
    for name, text in {**files, "own": "0::/pod/job\n3:cpu,cpuacct:/a/b"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert threads._quota(str(tmp_path), str(tmp_path / "own")) == expected


def test_short_steps_go_by_the_count_of_the_last_that_woke_workers(monkeypatch):
    for allowed in 2, 1:
        monkeypatch.setattr(parallel, "default_threads", lambda count=allowed: count)
        assert parallel.hire(parallel.DEFAULT, wakes=True) == allowed
        monkeypatch.delattr(parallel, "default_threads")
        assert parallel.hire(parallel.DEFAULT, wakes=False) == allowed
        assert parallel.hire(3, wakes=False) == 3
        monkeypatch.undo()


def test_pythons_own_count_of_cpus_is_followed(python):
    code = "from fastkm._runtime.threads import default_threads; print(default_threads())"
    assert python(code, PYTHON_CPU_COUNT="1") == "1"


@pytest.mark.parametrize("imports", ["fastkm, threadpoolctl", "threadpoolctl, fastkm"])
@pytest.mark.parametrize("user_api", [None, "openmp"])
def test_threadpoolctl_sees_and_limits_the_threads(python, imports, user_api):
    code = f"""
        import threading, numpy, {imports}
        X = numpy.random.default_rng(0).normal(size=(100_000, 16))
        def report():
            fastkm.KMeans(32, algorithm="fast").fit(X)
            pools = threadpoolctl.ThreadpoolController().select(internal_api="fastkm").info()
            print(threading.active_count(), *(pool["num_threads"] for pool in pools))
        with threadpoolctl.threadpool_limits(1, {user_api!r}):
            report()
        report()
    """
    assert python(code, OMP_NUM_THREADS="", PYTHON_CPU_COUNT="2").split() == ["1", "1", "2", "2"]


def test_a_kernel_lets_other_python_threads_run(rng):
    X = rng.random((100_000, 16), np.float32)
    rows, labels = as_rows(X, None, 1), np.full(len(X), -1, np.int32)
    arguments = pack(rows, X[:2000], cost.SINGLE), labels
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        for _ in range(50):  # the scheduler may let the kernel finish unobserved
            labels[:] = -1
            worker = threading.Thread(target=_kernels.active.label, args=arguments)
            worker.start()
            while labels[0] < 0 and worker.is_alive():
                pass
            seen_half_done = labels[-1] < 0
            worker.join()
            if seen_half_done:
                break
    finally:
        sys.setswitchinterval(interval)
    assert seen_half_done


def test_python_threads_fit_and_predict_side_by_side(algorithm, rng):
    X = rng.random((6000, 8)) + np.arange(6000)[:, None] % 6

    def labels(seed):
        model = KMeans(6, algorithm=algorithm, max_iter=4, random_state=seed, n_threads=2)
        return model.fit(X).predict(X)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(labels, range(4))), list(map(labels, range(4))))


@posix
def test_a_forked_child_gets_threads_of_its_own(python):
    code = """
        import os, signal, threading
        import numpy as np
        from fastkm import KMeans

        X = np.random.default_rng(0).random((40_000, 12))
        def fit():
            return KMeans(12, max_iter=2, random_state=0, n_threads=2).fit(X).inertia_
        expected = fit()
        if os.fork() == 0:
            signal.alarm(60)
            print(fit() == expected, threading.active_count(), flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(code) == "True 2"


@posix
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_fit_and_the_next_one_works(python, threads):
    code = f"""
        import os, signal, threading
        import numpy as np
        from fastkm import KMeans

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X = np.random.default_rng(0).random((2_000_000, 4), np.float32)
        model = KMeans(400_000, init=X[:400_000], n_threads={threads})
        try:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            model.fit(X)
        except KeyboardInterrupt:
            print(hasattr(model, "labels_"), KMeans(1).fit([[1], [3]]).inertia_)
    """
    assert python(code) == "False 2.0"
