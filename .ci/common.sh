# Shared by the scripts in this folder.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
checkout=$PWD
python=${PYTHON:-python3}

copy_checkout() {  # enters a copy under build/, so that other flags never touch the usual kernels
    mkdir -p "build/$1"
    git ls-files -z --cached --others --exclude-standard | xargs -0 cp -p --parents -t "build/$1"
    cd "build/$1"
}

kernel_tests=(tests/{kernels/test_labels,engine/test_local,algorithms/test_seeding}.py
    tests/api/test_input.py::test_every_precision_notices_a_value_that_is_not_finite)
wheel_tests=(tests/api/test_{fuzz,limits,extremes}.py
    tests/{kernels/test_builds,algorithms/test_optimal_1d,runtime/test_parallel}.py)

# A program that fails unless the build named in its argument is chosen, and labels rows correctly.
picks='
import sys, numpy as np, fastkm
X = np.random.default_rng(0).random((1100, 32))
model = fastkm.KMeans(8, algorithm="lloyd", max_iter=3).fit(X)
assert (model.labels_ == ((X[:, None] - model.cluster_centers_) ** 2).sum(2).argmin(1)).all()
assert fastkm.kernel_build() == sys.argv[1], fastkm.kernel_build()
print(sys.argv[1], "is chosen and runs")'
