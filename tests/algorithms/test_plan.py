"""Which steps a fit takes, for each kind of request and table."""

import pytest

from fastkm._algorithms.plan import Request, Traits, make_plan, may_deduplicate

SMALL, LARGE, THIN = Traits(300, 4), Traits(10**6, 32), Traits(30_000, 200)
ON_WORKERS = LARGE._replace(place="workers")


@pytest.mark.parametrize(
    ("request_", "rows", "expected"),
    [
        (Request(8), SMALL, "Evolve Converge"),
        (Request(8), LARGE, "Coreset Evolve Search Converge"),
        (Request(8), Traits(9000, 2), "Evolve Search Converge"),
        (Request(8, "best"), SMALL, "Evolve Search Converge"),
        (Request(50), SMALL, "Seed Search Converge"),
        (Request(50), LARGE, "Coreset Seed Search Converge"),
        (Request(8), SMALL._replace(sparse=True), "Seed Search Converge"),
        (Request(100), THIN, "Coreset Seed Search Search Converge"),
        (Request(400), THIN, "Sample Seed Search Converge"),
        (Request(400), THIN._replace(sparse=True), "Seed Search Converge"),
        (Request(100), THIN._replace(place="disk"), "Coreset Seed Search Converge"),
        (Request(8), SMALL._replace(deduplicated=True), "Evolve Converge Label"),
        (Request(8), Traits(10**6, 1), "Optimal1D Converge"),
        (Request(8), Traits(10**8, 1), "Coreset Evolve Search Converge"),
        (Request(8, init="array"), LARGE, "Seed Converge"),
        (Request(8, "best", "array"), SMALL, "Seed Search Converge"),
        (Request(8, "lloyd"), Traits(10**6, 1), "Seed Converge"),
        (Request(8, "lloyd"), ON_WORKERS, "Coreset Seed Converge"),
        (Request(8, "lloyd", "random"), ON_WORKERS, "Sample Seed Converge"),
        (Request(8, "fast"), SMALL, "Evolve Converge"),
        (Request(8, "fast"), LARGE, "Coreset Thin Evolve Train Label"),
        (Request(50, "fast"), LARGE, "Coreset Thin Seed Search Train Label"),
        (Request(8, "fast", "array"), LARGE, "Coreset Seed Train Label"),
        (Request(1000, "fast", extra_iter=5), LARGE, "Coreset TwoLevels Train Label"),
        (Request(8, init="array"), LARGE._replace(deduplicated=True), "Seed Converge Label"),
        (Request(1000, "fast"), LARGE, "Coreset TwoLevels Label"),
    ],
)
def test_the_steps_suit_the_request_and_the_rows(request_, rows, expected):
    assert " ".join(type(step).__name__ for step in make_plan(request_, rows).steps) == expected


@pytest.mark.parametrize(
    ("request_", "starts"),
    [
        (Request(8), 1),
        (Request(8, n_init=5), 5),
        (Request(8, "lloyd", "random"), 10),
        (Request(8, init="callable"), 10),
        (Request(8, "lloyd", "array", n_init=5), 1),
    ],
)
def test_only_starts_that_can_differ_are_repeated(request_, starts):
    assert make_plan(request_, LARGE).starts == starts


def test_a_coreset_is_bounded_by_k_however_many_the_rows():
    assert (
        make_plan(Request(8), LARGE).steps[0] == make_plan(Request(8), Traits(10**9, 32)).steps[0]
    )


def test_identical_rows_are_sought_only_in_memory_and_for_many_passes():
    assert may_deduplicate(Request(8), LARGE)
    assert may_deduplicate(Request(8, init="array"), LARGE)
    assert not may_deduplicate(Request(8, init="array", is_long=False), LARGE)
    assert not may_deduplicate(Request(8, "lloyd"), LARGE)
    assert not may_deduplicate(Request(8), LARGE._replace(place="disk"))
