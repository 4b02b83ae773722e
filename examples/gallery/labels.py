"""
Shrink an image of labels
=========================

A mean of two labels is a third label, so it draws false rims between regions. The mode takes the commonest label, but
lets the background swallow thin objects. With ``nodata=0``, the background wins only where there is nothing else.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastpool

y, x = np.mgrid[:256, :256]
labels = np.zeros((256, 256), np.uint32)
labels[np.hypot(x - 80, y - 90) < 55] = 2
labels[np.hypot(x - 150, y - 110) < 45] = 9
labels[np.abs(y - 205 - 25 * np.sin(x / 22)) < 1.5] = 4

# %%
# `~fastpool.pyramid` does the same for several sizes at once.

shrunk = {
    "Mean": fastpool.mean_pool(labels, 8, dtype=labels.dtype),
    "Mode": fastpool.mode_pool(labels, 8),
    "Mode, with nodata=0": fastpool.mode_pool(labels, 8, nodata=0),
}

# %%

figure, axes = plt.subplots(1, 4, figsize=(10, 2.9), layout="constrained")
for panel, (title, image) in zip(axes, ({"Labels": labels} | shrunk).items(), strict=True):
    panel.imshow(np.ma.masked_equal(image, 0), "tab10", vmin=0, vmax=9, interpolation="nearest")
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
