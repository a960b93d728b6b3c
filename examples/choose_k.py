"""Choose K where the curve has an elbow, and see what a sweep says where it has none.

The data is simulated. Give a file name to save the picture instead of showing it.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from fastkm import sweep

rng = np.random.default_rng(0)
middles = np.array([[0, 0], [8, 1], [3, 8], [12, 9], [17, 2]])
clustered = rng.normal(size=(1500, 2)) * 1.2 + middles.repeat(300, axis=0)
shapeless = rng.normal(size=(1500, 2)) @ [[4, 1], [0, 2]]

figure, axes = plt.subplots(2, 2, figsize=(8, 5.6), layout="constrained")
for X, (left, right) in zip((clustered, shapeless), axes, strict=True):
    result = sweep(X, range(1, 13), random_state=0)
    print(result, end="\n\n")
    result.plot(left)
    # k-means cuts any cloud into as many pieces as it is asked for.
    result[result.best_k or 5].plot(X, ax=right)

if sys.argv[1:]:
    figure.savefig(sys.argv[1])
else:
    plt.show()
