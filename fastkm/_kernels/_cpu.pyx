"""Asks the processor what it can run. Compiled without any instruction-set flag."""

cdef extern from "cpu.hpp":
    bint has_avx2()
    bint has_avx_vnni()
    bint has_avx512()
    bint has_avx512_vnni()
    bint has_dotprod()
    bint flushes_denormals()

    ctypedef struct fenv_t:
        pass
    const fenv_t* FE_DFL_ENV
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)


def runnable_builds():
    """Return the names of the builds that run here, fastest first."""
    runs = {
        "avx512vnni": has_avx512() and has_avx512_vnni(),
        "avx512": has_avx512(),
        "avx2vnni": has_avx2() and has_avx_vnni(),
        "avx2": has_avx2(),
        "dotprod": has_dotprod(),
        "baseline": True,
    }
    return [name for name in runs if runs[name]]


def keep_denormals():
    """Stop this thread from reading tiny floats as zero. If it did, return its mode."""
    cdef fenv_t mode
    if not flushes_denormals():
        return None
    fegetenv(&mode)
    fesetenv(FE_DFL_ENV)
    return (<char*>&mode)[:sizeof(mode)]


def restore_mode(bytes saved):
    """Undo `keep_denormals`."""
    if saved is not None:
        fesetenv(<fenv_t*><char*>saved)
