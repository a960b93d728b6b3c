"""Trains the coarse centres of an inverted-file index, and searches only the nearest few lists.

The embeddings are simulated: topics in 64 dimensions, at lengths that carry no meaning.
"""

import numpy as np

from fastkm import KMeans

rng = np.random.default_rng(0)
topics = rng.normal(size=(300, 64))
vectors = topics[rng.integers(300, size=50_200)] + rng.normal(scale=1.2, size=(50_200, 64))
vectors = (vectors * rng.lognormal(size=(50_200, 1))).astype(np.float32)
queries, vectors = vectors[:200], vectors[200:]

index = KMeans(256, metric="cosine", algorithm="fast", random_state=0).fit(vectors)
sizes = index.cluster_sizes_
print(f"{len(sizes)} lists hold {sizes.min()} to {sizes.max()} vectors each.")

# A search succeeds if it opens the list that holds the query's true nearest neighbour.
neighbours = (queries @ vectors.T / np.linalg.norm(vectors, axis=1)).argmax(axis=1)
nearest_lists = index.transform(queries).argsort(axis=1)
for probes in 1, 4, 16:
    opened = nearest_lists[:, :probes]
    recall = (opened == index.labels_[neighbours, None]).any(axis=1).mean()
    scanned = sizes[opened].sum(axis=1).mean() / len(vectors)
    print(f"Opening {probes:2} finds {recall:.0%} of neighbours in {scanned:.1%} of the vectors.")
