"""
Ridges and roughness of a terrain
=================================

A point's *topographic position* is its height above the mean of a ring around it, so ridges are positive and valleys
negative. Its *roughness* is the deviation of the heights in a disk. Both skip the raster's voids, which therefore leave
no rim.

The heights are those of the Jacksboro fault, from Matplotlib's sample data. The voids are made up.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.cbook import get_sample_data

import fastpool

heights = np.load(get_sample_data("jacksboro_fault_dem.npz", asfileobj=False))["elevation"]  # int16, in metres
heights[200:203, 150:] = heights[90:125, 270:320] = -9999

gaps = {"nodata": -9999, "fill_value": np.nan}
surroundings = fastpool.mean_pool(heights, footprint=fastpool.disk(12, inner=8), padding="same", **gaps)
position = np.where(heights == -9999, np.nan, heights - surroundings)
roughness = fastpool.std_pool(heights, footprint=fastpool.disk(4), padding="same", min_count=20, **gaps)

# %%
# A narrow void closes in the map of roughness. A wide one stays, where fewer than ``min_count`` heights are left.

figure, axes = plt.subplots(1, 3, figsize=(10, 4), layout="compressed")
images = [
    axes[0].imshow(np.ma.masked_equal(heights, -9999), "cividis"),
    axes[1].imshow(position, "RdBu_r", vmin=-150, vmax=150),
    axes[2].imshow(roughness, "viridis"),
]
for panel, image, title in zip(axes, images, ["Height", "Topographic position", "Roughness"], strict=True):
    panel.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, location="bottom", label="metres")
plt.show()
