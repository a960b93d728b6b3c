"""How many threads to use by default: the least that anything allows."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
lazy from pathlib import Path

_limit: float = math.inf  # set through threadpoolctl


def default_threads() -> int:
    """The least of the CPUs allowed, a container's quota, OMP_NUM_THREADS and threadpoolctl."""
    return int(min(_allowed(), _limit))


def _allowed() -> float:
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = int(asked) if asked.isdecimal() else 0
    return min(os.process_cpu_count() or 1, _quota(), limit or math.inf)


@cache
def _quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """The fewest CPUs that this process's cgroup or any above it grants, in version 2 or 1."""
    least = math.inf
    for group in _groups(Path(root), Path(membership)):
        for names in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # no such controller, or "max"
                quota, period = map(int, " ".join((group / n).read_text() for n in names).split())
                if quota > 0:
                    least = min(least, math.ceil(quota / period))
    return least


def _groups(root: Path, membership: Path) -> Iterator[Path]:
    """In a container, the group may be mounted as the root, whatever its name."""
    yield from (root, root / "cpu")
    with suppress(OSError):
        for line in membership.read_text(errors="replace").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (root / controllers / path for path in (own, *own.parents))


def _register(threadpoolctl: ModuleType) -> None:
    class Controller(threadpoolctl.LibController):  # type: ignore[misc,name-defined]
        user_api = "openmp"  # so that limits meant for scikit-learn's KMeans hold here too
        internal_api = "fastkm"
        filename_prefixes = ("_cpu.",)

        def get_num_threads(self) -> int:
            return default_threads()

        def set_num_threads(self, count: int) -> None:
            global _limit
            _limit = max(count, 1) if count < _allowed() else math.inf

        def get_version(self) -> str:
            return str(sys.modules["fastkm"].__version__)

    threadpoolctl.register(Controller)


class _OnImport:
    """Registers with threadpoolctl once a program imports it, which takes 10 ms and more."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "threadpoolctl" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


if "threadpoolctl" in sys.modules:
    _register(sys.modules["threadpoolctl"])
else:
    sys.meta_path.insert(0, _OnImport())
