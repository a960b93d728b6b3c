"""Shares simulated addresses among eight vans, each of which carries 1,400 kg at most."""

import numpy as np

from fastkm import ConstrainedKMeans, KMeans

rng = np.random.default_rng(0)
towns = rng.uniform(0, 40, (6, 2))
addresses = rng.normal(towns[rng.choice(6, 2000, p=[0.5, 0.2, 0.1, 0.1, 0.05, 0.05])], 2)
parcels = rng.integers(1, 10, size=2000)

for model in KMeans(8, random_state=0), ConstrainedKMeans(8, size_max=1400, random_state=0):
    model.fit(addresses, sample_weight=parcels)
    loads = np.bincount(model.labels_, parcels).astype(int)
    print(f"{type(model).__name__}: loads {loads}, typical trip {model.distortion_**0.5:.1f} km")
