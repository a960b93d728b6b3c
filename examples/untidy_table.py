"""Clusters Fisher's irises after a tenth of the values are lost and some rows are mistyped."""

from pathlib import Path

import numpy as np

from fastkm import KMeans

X = np.loadtxt(Path(__file__).with_name("iris.csv"), delimiter=",", skiprows=1, usecols=range(4))
rng = np.random.default_rng(0)
X[[7, 70, 140]] *= 10  # in millimetres
X[rng.random(X.shape) < 0.1] = np.nan

model = KMeans(3, nan_policy="omit", trim=0.02, random_state=0).fit(X)
print("Left out: rows", np.flatnonzero(model.outliers_))
print(model.summary(X))
