"""T-shirt sizes: S/M/L, or XS to XL? Bodies form no clusters, so the purpose has to choose K.

The customers are simulated, and so are the costs. Give a file name to save the picture instead of
showing it.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from fastkm import KMeans, sweep

COST_PER_SIZE = 0.05  # a size must win this share of the customers to pay for itself
SLACK = pd.Series({"height (cm)": 8.0, "chest (cm)": 7.0})  # how far off a shirt still fits
NAMES = {3: ["S", "M", "L"], 5: ["XS", "S", "M", "L", "XL"]}

rng = np.random.default_rng(0)
bodies = rng.multivariate_normal([172, 98], [[81, 62], [62, 72]], size=4000)
customers = pd.DataFrame(bodies.round(), columns=SLACK.index)
scaled = (customers / SLACK).to_numpy()  # a shirt now fits within a distance of one


def share_fitted(model, X):
    return np.mean(model.transform(X).min(axis=1) <= 1)


def profit(model, X):
    return share_fitted(model, X) - COST_PER_SIZE * model.n_clusters


print(sweep(scaled, range(1, 11), random_state=0).explanation, end="\n\n")
result = sweep(scaled, range(1, 11), criterion=profit, random_state=0)
print(result)

figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), layout="constrained", sharey=True)
for (k, names), ax in zip(NAMES.items(), axes, strict=True):
    # A sweep's models keep no labels. A fit from their centres does, so it can read any table.
    model = KMeans(k, init=result[k].cluster_centers_).fit(scaled)
    title = f"{'/'.join(names)} fits {share_fitted(model, scaled):.0%}"
    print(f"\n{title}\n{model.summary(customers)}")
    model.plot(scaled, ax=ax)
    ax.set(title=title, xlabel="height / slack", ylabel="chest / slack")

if sys.argv[1:]:
    figure.savefig(sys.argv[1])
else:
    plt.show()
