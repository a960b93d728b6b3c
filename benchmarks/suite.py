"""The asv suite, on simulated data: `asv run --python=same`.

Peak memory is the whole process's, so `peakmem_idle` gives the floor: the imports and the rows.
"""

import fastkm

from . import data, peers

LIBRARIES = ["fastkm", "NumPy"]
ITERATIONS = 10
SHAPES = {  # n, d, K, type
    "tiny": (150, 4, 3, "float64"),
    "narrow": (300_000, 3, 64, "float32"),
    "few-centers": (200_000, 16, 8, "float64"),
    "wide": (20_000, 384, 64, "float32"),
    "many-centers": (20_000, 128, 1024, "float32"),
}


class _Case:
    """Times `run`, and takes its peak memory."""

    params = (list(SHAPES), LIBRARIES)
    param_names = ("shape", "library")
    timeout = 300

    def setup(self, shape, library):
        self.prepare(library, *SHAPES[shape])

    def prepare(self, library, n, d, k, dtype):
        self.X, self.k = data.simulated("clustered", n, d, k, dtype), k
        self.start = self.X[:k].copy()  # simulated rows are distinct and in random order
        self.peer = peers.load(library)

    def time_run(self, *_):
        self.run()

    def peakmem_run(self, *_):
        self.run()


class Fit(_Case):
    """The default fit, seeding included."""

    def run(self):
        self.peer.fit(self.X, self.k, seed=0)


class Lloyd(_Case):
    """The same iterations from the same centres."""

    def run(self):
        self.peer.lloyd(self.X, self.start, ITERATIONS)

    def peakmem_idle(self, *_):
        pass


class Predict(_Case):
    def prepare(self, *case):
        super().prepare(*case)
        self.model = self.peer.model(self.start)

    def run(self):
        self.model.predict(self.X)


class Transform(Predict):
    def run(self):
        self.model.transform(self.X)


class Sweep(_Case):
    """K from 1 to 12. NumPy fits each K, and does not choose among them."""

    params = ([1000, 10_000, 100_000], LIBRARIES)
    param_names = ("rows", "library")

    def setup(self, rows, library):
        self.prepare(library, rows, 8, 5, "float64")
        self.library = library

    def run(self):
        if self.library == "fastkm":
            return fastkm.sweep(self.X, range(1, 13), random_state=0).best_k
        return [self.peer.fit(self.X, k, seed=0)[0] for k in range(1, 13)]
