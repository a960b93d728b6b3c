"""Compiles the kernels once for each instruction set. The rest is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
GCC_FLAGS = [
    "-std=c++17",
    "-O3",
    "-g0",
    "-ffp-contract=off",  # the exact formula must not be fused; estimates ask for FMA by name
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "--param=max-completely-peeled-insns=4000",  # a tile stays in registers only if unrolled
    "-Wno-unused-command-line-argument",
]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
RECENT = ["targets/avx2vnni", "targets/dotprod"]  # left out where the compiler is too old for them
ZIG_TARGETS = {"win-amd64": "x86_64-windows-gnu", "win-arm64": "aarch64-windows-gnu"}


class BuildWithZig(build_ext):
    """MSVC lacks vector extensions. Zig brings Clang, and pip installs it with the build."""

    def build_extension(self, ext):
        path = Path(self.get_ext_fullpath(ext.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        version = sysconfig.get_config_var("py_version_nodot")
        library = "python3" if stable_abi else f"python{version}t"
        macros = ext.define_macros + [("Py_GIL_DISABLED", 1)] * (not stable_abi)
        self.spawn([
            *(sys.executable, "-m", "ziglang", "c++", "-target", ZIG_TARGETS[platform]),
            *("-shared", "-s", "-DNDEBUG", *ext.extra_compile_args),
            *(f"-D{name}={value}" for name, value in macros),
            *(f"-I{folder}" for folder in self.include_dirs + ext.include_dirs),
            *(f"-L{folder}" for folder in self.library_dirs),
            *(*ext.sources, f"-l{library}", "-o", str(path)),
        ])  # fmt: skip


if sys.maxsize < 2**32:
    sys.exit("fastkm needs a 64-bit Python.")

platform = sysconfig.get_platform()
builds = {"baseline": []}
if platform.endswith(("x86_64", "amd64")) and "arm64" not in os.environ.get("ARCHFLAGS", ""):
    builds |= {
        "avx2": AVX2,
        "avx2vnni": [*AVX2, "-mavxvnni"],
        "avx512": AVX512,
        "avx512vnni": [*AVX512, "-mavx512vnni"],
    }
elif platform == "linux-aarch64":
    builds["dotprod"] = ["-march=armv8.2-a+dotprod"]
if only := os.environ.get("FASTKM_COMPILE"):  # some builds alone, to save a developer's time
    builds = {name: builds[name] for name in only.split()}

sanitize = bool(os.environ.get("FASTKM_SANITIZE"))
if sanitize:
    # Tracking scopes would keep every vector in memory, and slow the tests many times over.
    GCC_FLAGS += [*SANITIZERS, "-O1", "-g1", "-fno-sanitize-address-use-after-scope"]

modules = {f"targets/{name}": flags for name, flags in builds.items()}
modules |= {"_cpu": [], "core/pool": [], "methods/optimal_1d": []}

stable_abi = not sysconfig.get_config_var("Py_GIL_DISABLED")
extensions = [
    Extension(
        f"fastkm._kernels.{name.replace('/', '.')}",
        [f"fastkm/_kernels/{name}.pyx"],
        language="c++",
        include_dirs=[np.get_include(), "fastkm/_kernels/core"],
        depends=["fastkm/_kernels/core/simd.hpp", "fastkm/_kernels/core/cpu.hpp"],
        extra_compile_args=GCC_FLAGS + flags,
        extra_link_args=SANITIZERS if sanitize else [],
        optional=name in RECENT,
        define_macros=[("Py_LIMITED_API", "0x030F0000")] if stable_abi else [],
        py_limited_api=stable_abi,
    )
    for name, flags in modules.items()
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build",
        compiler_directives={
            "boundscheck": sanitize,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,  # built-in methods are called faster, under the limited API
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildWithZig} if platform in ZIG_TARGETS else {},
    options={
        "build_ext": {"parallel": os.process_cpu_count()},
        "bdist_wheel": {"py_limited_api": "cp315"} if stable_abi else {},
    },
)
