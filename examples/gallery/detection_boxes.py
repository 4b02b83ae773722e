"""
Crop a detector's boxes
=======================

A detector's second stage wants every box at one size. `~fastpool.roi_align` resamples each box smoothly, and
`~fastpool.roi_pool` takes the maximum of each of its bins. Here the "feature map" is a photograph at a quarter of its
size, so that you can see what they do.

The photograph of Eileen Collins is NASA's, and in the public domain. It ships with scikit-image.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle
from skimage.data import astronaut

import fastpool

photo = astronaut()
features = fastpool.avg_pool2d(photo[None], 4, dtype=np.float32, channels_last=True) / 255

# %%
# A box is (image, x1, y1, x2, y2), in the photograph's pixels. ``spatial_scale`` takes those to the feature map's.

boxes = np.array([[0, 150, 20, 300, 200], [0, 350, 0, 475, 290], [0, 275, 340, 505, 510]])
aligned = fastpool.roi_align(features, boxes, 20, spatial_scale=1 / 4, aligned=True, channels_last=True)
pooled = fastpool.roi_pool(features, boxes, 20, spatial_scale=1 / 4, channels_last=True)

# %%

figure, axes = plt.subplot_mosaic("PPabc;PPdef", figsize=(10, 4.3), layout="constrained")
axes["P"].imshow(photo)
for _, x1, y1, x2, y2 in boxes:
    axes["P"].add_patch(Rectangle((x1, y1), x2 - x1, y2 - y1, fill=False, color="cyan", linewidth=2))
for name, crop in zip("abcdef", [*aligned, *pooled], strict=True):
    axes[name].imshow(crop)
axes["b"].set_title("roi_align")
axes["e"].set_title("roi_pool")
for panel in axes.values():
    panel.set_axis_off()
plt.show()
