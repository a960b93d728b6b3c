"""Choose K for 150 irises, cluster them, and compare the clusters with their species.

The measurements, in centimetres, are from R. A. Fisher, "The use of multiple measurements in
taxonomic problems" (1936), as scikit-learn distributes them.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from fastkm import sweep

table = np.loadtxt(Path(__file__).with_name("iris.csv"), str, delimiter=",")
names, X, species = table[0, :4], table[1:, :4].astype(float), table[1:, 4]

result = sweep(X, range(1, 9), random_state=0)
print(result)

for k in result.suggested_k, *result.runners_up:
    print(f"\nK = {k}")
    for i, center in enumerate(result[k].cluster_centers_):
        counts = Counter(species[result[k].labels_ == i]).most_common()
        print(f"cluster {i}:", ", ".join(f"{count} {name}" for name, count in counts))
        print(" ", ", ".join(f"{name} {cm:.1f} cm" for name, cm in zip(names, center, strict=True)))
