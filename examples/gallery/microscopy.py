"""
Measure cells on an uneven background
=====================================

Glare makes one side of this generated micrograph brighter than the cells on the other. An *opening*, which is a minimum
and then a maximum, erases all that is narrower than its disk, and so leaves the glare. With that taken away, one
threshold finds the cells, and one call measures them all.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import label

import fastpool

rng = np.random.default_rng(0)
y, x = np.mgrid[:400, :400]
light = 200 + 2500 * np.exp(-((x - 380) ** 2 + (y - 60) ** 2) / 90_000)
for row, column, radius, brightness in rng.uniform((15, 15, 4, 500), (385, 385, 9, 1400), (70, 4)):
    light += brightness * np.exp(-((np.hypot(y - row, x - column) / radius) ** 4))
image = rng.poisson(light).astype(np.uint16)

# %%
# A small median first removes the noise, which would drag the minimum down.

smooth = fastpool.median_pool(image, 3, stride=1, padding="same", dtype=np.uint16)
disk = fastpool.disk(18)
eroded = fastpool.min_pool(smooth, footprint=disk, padding="same")
glare = fastpool.max_pool(eroded, footprint=disk, padding="same")
corrected = smooth - glare

labels, count = label(corrected > 300)
cells = fastpool.segment_pool(corrected, ["count", "median"], ids=labels, groups=np.arange(1, count + 1))

# %%
# ``groups`` leaves out the label 0, which is the background.

figure, axes = plt.subplots(1, 3, figsize=(10, 3.5), layout="constrained")
axes[0].imshow(image, "magma")
axes[0].set(title="As recorded", xticks=[], yticks=[])
axes[1].imshow(corrected, "magma")
axes[1].set(title="Without the glare", xticks=[], yticks=[])
axes[2].scatter(cells["count"], cells["median"], s=14)
axes[2].set(title=f"{count} objects", xlabel="area in pixels", ylabel="median brightness")
plt.show()
