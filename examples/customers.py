"""From a raw frame of simulated customers to a chosen K, and clusters in the original units."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import StandardScaler

from fastkm import sweep

rng = np.random.default_rng(0)
kind = rng.choice(3, 900, p=[0.5, 0.3, 0.2])
customers = pd.DataFrame(
    {
        "age": rng.normal(np.array([26, 44, 68])[kind], 5).round(),
        "spend": rng.normal(np.array([300, 1400, 500])[kind], 110).round(),
        "visits": rng.poisson(np.array([30, 12, 8])[kind]),
        "channel": np.where(rng.random(900) < np.array([0.9, 0.5, 0.1])[kind], "app", "shop"),
    }
)

numbers = make_column_selector(dtype_include="number")
scaled = make_column_transformer((StandardScaler(), numbers)).fit_transform(customers)
result = sweep(scaled, range(1, 9), random_state=0)
print(result)
print(f"Stability: {result.stability[result.ks == result.suggested_k][0]:.2f}\n")
print(result[result.suggested_k].summary(customers))
