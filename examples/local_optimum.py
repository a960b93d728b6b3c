"""One start of the textbook algorithm can get stuck. Restarts escape, and so does the default.

The data is simulated. Give a file name to save the picture instead of showing it.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from fastkm import KMeans

rng = np.random.default_rng(0)
middles = np.array([[0, 0], [9, 0], [18, 0], [0, 9], [9, 9], [18, 9]])
X = rng.normal(size=(900, 2)) + middles.repeat(150, axis=0)

textbook = {"n_clusters": 6, "algorithm": "lloyd", "init": "random"}
starts = [KMeans(**textbook, n_init=1, random_state=seed).fit(X) for seed in range(10)]
models = {
    "worst of 10 starts": max(starts, key=lambda model: model.distortion_),
    "n_init=30": KMeans(**textbook, n_init=30, random_state=0).fit(X),
    "the default": KMeans(6, random_state=0).fit(X),
}

figure, axes = plt.subplots(1, 3, figsize=(9, 2.6), layout="constrained", sharey=True)
for (name, model), ax in zip(models.items(), axes, strict=True):
    title = f"{name}: J = {model.distortion_:.2f}"
    print(title)
    model.plot(X, ax=ax).set_title(title)

if sys.argv[1:]:
    figure.savefig(sys.argv[1])
else:
    plt.show()
