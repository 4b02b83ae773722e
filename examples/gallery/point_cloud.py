"""
Tree heights from a point cloud
===============================

An airborne laser returns points from both the ground and the trees on it. Give each of these generated points the
number of its square metre, and the points of a square are a group. Its lowest point is about the ground, and its
highest the canopy.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastpool

SIDE = 120  # metres

rng = np.random.default_rng(0)
x, y = rng.uniform(0, SIDE, (2, 150_000))
crowns = np.zeros_like(x)
for east, north, height in rng.uniform((0, 0, 8), (SIDE, SIDE, 25), (70, 3)):
    crowns = np.maximum(crowns, height - ((x - east) ** 2 + (y - north) ** 2) / 1.5)
hits_leaves = rng.random(len(x)) < 0.85
z = 300 + 0.3 * x + 8 * np.sin(y / 15) + crowns * hits_leaves + rng.normal(0, 0.05, len(x))

# %%
# Under dense leaves a square may have no point on the ground, so the ground is the lowest point of 3×3 squares.
# A square without any point is NaN, which that window skips.

squares = y.astype(int) * SIDE + x.astype(int)
extremes = fastpool.segment_pool(z, ["min", "max"], ids=squares, num_segments=SIDE * SIDE)
lowest = extremes["min"].reshape(SIDE, SIDE)
surface = extremes["max"].reshape(SIDE, SIDE)
ground = fastpool.min_pool(lowest, 3, stride=1, padding="same", nan_policy="omit")

# %%

figure, axes = plt.subplots(1, 3, figsize=(10, 4.4), layout="compressed")
maps = [(surface, "cividis", "Surface"), (ground, "cividis", "Ground"), (surface - ground, "YlGn", "Tree height")]
for panel, (values, colours, title) in zip(axes, maps, strict=True):
    figure.colorbar(panel.imshow(values, colours, origin="lower"), location="bottom", label="metres")
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
