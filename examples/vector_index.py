"""An inverted index with product codes, from fastkm and NumPy alone, on simulated embeddings."""

import numpy as np

from fastkm import CenterIndex, KMeans, fit_many

ROWS, COLUMNS, LISTS, PROBES, BOOKS, SHORTLIST = 20_000, 64, 128, 8, 16, 100

rng = np.random.default_rng(0)
topics, mixing = rng.normal(size=(300, 16)), rng.normal(size=(16, COLUMNS))
vectors = (rng.normal(topics[rng.integers(300, size=ROWS + 100)], 0.6) @ mixing).astype(np.float32)
base, queries = vectors[:ROWS], vectors[ROWS:]


def pieces(rows):
    """A view of the columns as one narrow table for each codebook."""
    return rows.reshape(len(rows), BOOKS, -1).transpose(1, 0, 2)


coarse = KMeans(LISTS, algorithm="fast", random_state=0).fit(base)
residuals = base - coarse.cluster_centers_[coarse.labels_]
books = fit_many(pieces(residuals), 256, algorithm="fast", random_state=0)
codes = books.labels_.T.astype(np.uint8)
lists = np.split(coarse.labels_.argsort(), coarse.cluster_sizes_.cumsum()[:-1])

_, probed = CenterIndex(coarse.cluster_centers_).search(queries, PROBES)
_, truth = CenterIndex(base).search(queries, 10)
found = 0
for query, chosen, expected in zip(queries, probed, truth, strict=True):
    rows = np.concatenate([lists[i] for i in chosen])
    decoded = books.cluster_centers_[np.arange(BOOKS), codes[rows]].reshape(len(rows), -1)
    decoded += coarse.cluster_centers_[coarse.labels_[rows]]
    nearest = rows[np.square(decoded - query).sum(axis=1).argsort()[:SHORTLIST]]
    found += np.isin(expected, nearest).sum()

print(f"{ROWS:,} vectors in {LISTS} lists, at {codes.shape[1]} bytes each")
print(f"Recall of the 10 nearest among {SHORTLIST}, with {PROBES} probes: {found / truth.size:.1%}")
