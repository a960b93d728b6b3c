"""scikit-learn's own tests of k-means, as installed, run on fastkm's names."""

import re

import pytest

RUN = """
    import os, pytest, sklearn.cluster, fastkm
    fastkm.KMeans.__init__.__kwdefaults__["algorithm"] = os.environ["ALGORITHM"]
    for name in "KMeans", "k_means", "kmeans_plusplus":
        setattr(sklearn.cluster, name, getattr(fastkm, name))
    pytest.main(
        ["--pyargs", "sklearn.cluster.tests.test_k_means", "-k", "not minibatch", "-q", "-rfE"]
        + ["--tb=line", "-p", "no:cacheprovider", "-c", os.devnull]
    )
"""
# docs/scikit-learn.md explains each.
PRIVATE = {
    "test_kmeans_blas_limited_in_openmp_loop",
    "test_kmeans_tol_scaled_by_mean_feature_variance",
    "test_kmeans_init_auto_with_initial_centroids",
    "test_n_init_auto",
    "test_sample_weight_init",
    "test_sample_weight_zero",
}
MESSAGES = {
    "test_kmeans_verbose",
    "test_warning_elkan_1_cluster",
    "test_warning_n_init_precomputed_centers",
}
ACCEPTED_HERE = {"test_kmeans_plusplus_sparse_int64_indices"}
TEXTBOOK_BY_DEFAULT = {"test_kmeans_elkan_results", "test_score_max_iter"}


@pytest.mark.parametrize(("default", "others"), [("lloyd", set()), ("auto", TEXTBOOK_BY_DEFAULT)])
def test_only_the_deliberate_differences_fail(python, default, others):
    output = python(RUN, ALGORITHM=default)
    failed = set(re.findall(r"^(?:FAILED|ERROR) \S*::(\w+)", output, re.M))
    assert failed - PRIVATE - MESSAGES - ACCEPTED_HERE - others == set()
    assert int(re.search(r"(\d+) passed", output)[1]) > 100
