"""What importing does: it picks a build, and loads little else."""

from fastkm import kernel_build
from fastkm._kernels import runnable_builds

SHOW_BUILD = """
    try:
        import fastkm
        print(fastkm.kernel_build())
    except ImportError as error:
        print(error)
"""


def test_the_fastest_build_is_the_default_and_the_baseline_always_runs(python):
    assert python(SHOW_BUILD, FASTKM_BUILD="") == runnable_builds()[0]
    assert runnable_builds()[-1] == "baseline"


def test_the_environment_overrides_the_build(python, build):
    assert python(SHOW_BUILD, FASTKM_BUILD=build) == kernel_build() == build


def test_a_build_that_cannot_run_here_is_refused_by_name(python):
    message = python(SHOW_BUILD, FASTKM_BUILD="abacus")
    assert "FASTKM_BUILD is 'abacus'" in message
    assert "baseline" in message


def test_importing_starts_no_thread_and_fitting_arrays_loads_only_numpy(python):
    code = """
        import sys, threading
        import numpy.random
        before = set(sys.modules)
        import fastkm
        threads = threading.active_count()
        fastkm.KMeans(2).fit(numpy.eye(9)).transform(numpy.eye(9))
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        loaded -= {"numpy", *sys.stdlib_module_names}
        print(threads, *(name for name in loaded if "cython" not in name))
    """
    assert python(code) == "1 fastkm"
