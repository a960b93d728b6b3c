"""Runs a fit: each start takes the steps of the plan, and the lowest inertia is kept."""

from collections.abc import Callable
from itertools import batched
from typing import Any, ClassVar

import numpy as np

from .._data import Rows, Source
from .._data.validate import as_centers
from .._engine.assignment import Assignment
from .._engine.dispatch import assign
from .._engine.limited import LimitedAssignment
from .._engine.lloyd import Outcome, StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._engine.nearest import inertia
from .._engine.packing import admit
from .._runtime import cost, parallel
from .._runtime.progress import Progress
from .._runtime.random import RandomGenerator, generator
from .._runtime.types import Array
from . import breathing, plan, steps
from .balancing import balance, matched, on_sample
from .deduplicate import deduplicated
from .evolution import evolve
from .hartigan import hartigan_moves
from .optimal_1d import optimal_centers
from .outliers import without_outliers
from .plan import Plan, Request, Traits
from .sampling import coreset, sample
from .seeding import kmeans_plusplus, pull_to_mean
from .settings import Settings
from .solution import Solution, finish, in_order
from .two_level import two_level

# The plan sets the iterations. Steps are stable up to a relaxation of 2 (1 + momentum).
TRAINING = StoppingRule(max_iter=0, tol=1e-4, relaxation=2.2, momentum=0.4)


def fit(given: Source, settings: Settings) -> Solution:
    """The solution of lowest inertia over all starts."""
    request, table = request_of(settings), given
    if request.init == "array":
        centers = given_centers(given, settings.init, settings.k)
        table = given.narrowed(centers)
        settings = settings._replace(init=table.narrow(centers))
    elif request.is_named:  # a callable may give centres in any column
        table = given.narrowed()
    rows, traits = table, traits_of(table)
    if plan.may_deduplicate(request, traits):
        fewer = deduplicated(table.local())
        if fewer is not None and fewer.n >= settings.k:
            rows, traits = fewer, traits._replace(n=fewer.n, deduplicated=True)
    with Progress(settings.verbose) as progress:
        best = _restart(plan.make_plan(request, traits), table, rows, settings, progress)
    return best if table is given else best._replace(centers=table.widen(best.centers))


def request_of(settings: Settings) -> Request:
    init = settings.init
    kind = init if isinstance(init, str) else "callable" if callable(init) else "array"
    is_long = settings.stop.max_iter >= plan.MANY_PASSES
    variant = "limited" if settings.limits else "trimmed" if settings.trim else ""
    k, n_init, extra_iter = settings.k, settings.n_init, settings.extra_iter
    return Request(k, settings.algorithm, kind, n_init, is_long, extra_iter, variant)


def traits_of(rows: Source) -> Traits:
    place = "workers" if not isinstance(rows, Rows) else "disk" if rows.on_disk else "memory"
    return Traits(rows.n, rows.d, place, rows.sparse, rows.spherical, rows.incomplete)


def given_centers(rows: Source, init: Any, k: int) -> Array:
    centers = as_centers(init, "init", rows.dtype)
    if centers.shape != (k, rows.d):
        what = f"clusters {k}" if len(centers) != k else f"features of the data {rows.d}"
        raise ValueError(
            f"The shape of the initial centers {centers.shape} does not match the number of {what}."
        )
    return admit(rows, centers)


def _restart(
    fit_plan: Plan, table: Source, rows: Source, settings: Settings, progress: Progress
) -> Solution:
    def run(table: Source, rows: Source, rng: RandomGenerator) -> Solution:
        return Start(table, rows, settings, rng, progress).run(fit_plan.steps)

    first = generator(settings.random_state)
    if fit_plan.starts == 1:
        return run(table, rows, first)
    rngs = [first, *(generator(first.seed()) for _ in range(fit_plan.starts - 1))]
    cycles, threads = rows.n * cost.scoring(cost.SINGLE, settings.k, rows.width), rows.threads
    if parallel.suits_one_thread_each(cycles, threads) and not callable(settings.init):
        alone = table, rows.on_one_thread()
        rounds = batched(((*alone, rng) for rng in rngs), 4 * threads, strict=False)
        solutions = (found for tasks in rounds for found in parallel.run(run, tasks, threads))
    else:
        solutions = (run(table, rows, rng) for rng in rngs)
    return min(solutions, key=lambda found: found.inertia)


class Start:
    """One run through a plan. Steps draw a `part` of the rows, and hand on the `centers`."""

    part: Any
    drawn: Any  # the last coreset, before it was thinned
    centers: Array
    solution: Solution
    assignment: LocalAssignment | None = None  # of `part`, if a step has left one
    balanced: LimitedAssignment | None = None  # whose prices to start from
    outcome = Outcome(0, converged=False)

    def __init__(
        self,
        table: Source,
        rows: Source,
        settings: Settings,
        rng: RandomGenerator,
        progress: Progress,
    ) -> None:
        """`rows` are the `table`, or its distinct rows."""
        self.table, self.rows, self.part = table, rows, rows
        self.settings, self.rng, self.progress = settings, rng, progress

    def run(self, planned: tuple[steps.Step, ...]) -> Solution:
        for step in planned:
            self.STEPS[type(step)](self, step)
        return self.solution

    def sample(self, step: steps.Sample) -> None:
        self._work_on(sample(self.rows, step.size, self.rng), step.approximate)

    def coreset(self, step: steps.Coreset) -> None:
        k = 1 if step.light else self.settings.k
        self._work_on(coreset(self.rows, step.size, k, self.rng), step.approximate)
        self.drawn = self.part

    def thin(self, step: steps.Thin) -> None:
        self.part = coreset(self.part, step.size, 1, self.rng)

    def drop_outliers(self, step: steps.DropOutliers) -> None:
        self.part = without_outliers(self.part, self.settings.trim, self.settings.k, self.rng)

    def seed(self, step: steps.Seed) -> None:
        part, init, k, rng = self.part, self.settings.init, self.settings.k, self.rng
        if callable(init):  # it sees all rows
            state = np.random.RandomState(rng.below(2**32))
            init = given_centers(self.rows, init(self.rows.read_only(), k, random_state=state), k)
        elif isinstance(init, str):
            at_random = init == "random"
            init = part.take(
                part.draw(k, rng) if at_random else kmeans_plusplus(part, k, rng, step.trials)
            )
        self.centers = in_order(init) if step.sort else init

    def evolve(self, step: steps.Evolve) -> None:
        watch = self.progress.phase("searching")
        centers = evolve(self.part, self.settings.k, step.preset, self.rng, step.ranks, watch)
        if centers is None:
            self.seed(steps.Seed(step.preset.trials))
            self.search(steps.Search(step.preset))
        else:
            self.centers = in_order(centers)

    def solve_one_column(self, step: steps.Optimal1D) -> None:
        rows, k = self.rows.local(), self.settings.k
        inertia(rows, rows.first())  # refuses what is not finite
        centers = optimal_centers(rows.array[:, 0], rows.weights, k)
        self.centers = np.resize(centers, (k, 1)).astype(rows.dtype)

    def search(self, step: steps.Search) -> None:
        preset, rows, k = step.preset, self.rows, self.settings.k
        if step.on_all_rows:
            if self.assignment and breathing.is_clear(self.assignment, preset.margin):
                return
            self._work_on(rows.local(), step.approximate)
        stop, whole = preset.stop.shown(self.progress, "searching"), self.part is rows
        self.assignment = LocalAssignment(self.part, self.centers)
        self.assignment.is_trained = step.on_all_rows
        self.assignment.copies = 2 if self.part.n == rows.n else 1
        scoring = cost.scoring(self.assignment.precision, k, rows.width)
        if not step.on_all_rows:
            pull_to_mean(self.assignment)
        lloyd(self.assignment, stop)
        budget = preset.budget(rows.n * scoring + cost.moving(k, rows.d), k)
        budget = max(budget - self.assignment.work, 1)  # one breath shows whether more would gain
        if preset.passes and not self.assignment.sums.n_empty:
            if whole:
                hartigan_moves(self.assignment, stop)
            self.assignment = breathing.search(self._take(), preset, stop, budget, self.rng, whole)
        self.centers = self.assignment.centers

    def balance(self, step: steps.Balance) -> None:
        part, limits = self.part, self.settings.limits
        assert limits is not None
        self.progress.phase("balancing")
        own = limits if part is self.rows else on_sample(limits, part, self.rows)
        self.balanced = balance(part, self.centers, own, step.tries, self.rng)
        self.centers = self.balanced.centers

    def train(self, step: steps.Train) -> None:
        assignment = LocalAssignment(self.drawn, self.centers)
        assignment.is_trained = isinstance(self.settings.init, str)
        left = self.settings.stop.max_iter - self.outcome.n_iter
        stop = TRAINING._replace(max_iter=min(step.max_iter, left))
        n_iter = lloyd(assignment, stop.shown(self.progress, "training")).n_iter
        is_perfect = assignment.sums.n_empty  # then every row is on a centre
        self.centers = assignment.centers if is_perfect else assignment.refresh_means()
        self.outcome = Outcome(self.outcome.n_iter + n_iter, converged=False)

    def train_two_levels(self, step: steps.TwoLevels) -> None:
        self.progress.phase("training")
        k, max_iter = self.settings.k, self.settings.stop.max_iter
        self.centers, n_iter = two_level(self.part, k, max_iter, self.rng)
        self.outcome = Outcome(n_iter, converged=False)

    def converge(self, step: steps.Converge) -> None:
        self._finish(self.rows, step.sort, self.settings.stop)
        self.outcome = self.solution.outcome

    def label(self, step: steps.Label) -> None:
        earlier = self.solution.history[:-1] if hasattr(self, "solution") else []
        self._finish(self.table, step.sort, self.settings.stop._replace(max_iter=0))
        history = earlier + self.solution.history
        self.solution = self.solution._replace(outcome=self.outcome, history=history)

    STEPS: ClassVar[dict[type, Callable[[Start, Any], None]]] = {
        steps.Sample: sample,
        steps.Coreset: coreset,
        steps.Thin: thin,
        steps.DropOutliers: drop_outliers,
        steps.Seed: seed,
        steps.Evolve: evolve,
        steps.Optimal1D: solve_one_column,
        steps.Search: search,
        steps.Balance: balance,
        steps.Train: train,
        steps.TwoLevels: train_two_levels,
        steps.Converge: converge,
        steps.Label: label,
    }

    def _take(self) -> LocalAssignment:
        """Hand the assignment over, so that it is freed once a better one is found."""
        assignment: LocalAssignment = vars(self).pop("assignment")
        return assignment

    def _work_on(self, part: Source, approximate: bool) -> None:
        self.assignment = self.drawn = None
        self.part = part.local().approximated() if approximate else part

    def _finish(self, rows: Source, sort: bool, stop: StoppingRule) -> None:
        assignment: Assignment | None = self.assignment if self.part is rows else None
        self._work_on(rows, approximate=False)  # frees a sample
        limits, renumber = self.settings.limits, isinstance(self.settings.init, str)
        if limits:
            local, centers = rows.local(), self.centers
            if renumber and not self.balanced:
                centers = matched(local, centers, limits)
            assignment = LimitedAssignment(local, centers, limits, self.balanced)
            renumber &= limits.are_alike
        elif assignment is None:
            centers = in_order(self.centers) if sort else self.centers
            assignment = assign(rows, centers, stop.max_iter > 0, self.settings.trim)
            assignment.is_trained = sort
        stop, assignment.history = stop.shown(self.progress, "converging"), []
        self.solution = finish(assignment, lloyd(assignment, stop), stop, renumber)
        self.centers = self.solution.centers
