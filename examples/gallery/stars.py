"""
Find the bright sources in a sky
================================

A source is a pixel that is the brightest in a disk around it, and far above the sky there. The sky and its noise come
from quantiles of large blocks, which the sources hardly move.

The picture is part of the Hubble eXtreme Deep Field. It is NASA's, and in the public domain, and ships with
scikit-image.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import hubble_deep_field

import fastpool

photo = hubble_deep_field()[:480, :800]
light = fastpool.mean_pool(photo, (5, 5, None), stride=1, padding="same", dtype=np.float32)[..., 0]

# %%
# In a normal distribution, the 16th percentile lies one deviation below the median. `~fastpool.area_pool` stretches the
# blocks' limits back over the pixels.

low, sky = fastpool.quantile_pool(light, [0.16, 0.5], 80)
limit = fastpool.area_pool(sky + 40 * (sky - low), light.shape)

# %%
# Equal pixels would all equal their maximum, but only one of them is its own window's ``"argmax"``.

brightest = fastpool.pool(light, "argmax", footprint=fastpool.disk(12), padding="same")
is_peak = brightest == np.arange(light.size).reshape(light.shape)
rows, columns = np.nonzero(is_peak & (light > limit))

# %%

figure, axes = plt.subplots(figsize=(9, 5.7), layout="constrained")
axes.imshow(photo)
axes.scatter(columns, rows, s=160, facecolors="none", edgecolors="springgreen", linewidths=0.8)
axes.set(title=f"{len(rows)} sources", xticks=[], yticks=[])
plt.show()
