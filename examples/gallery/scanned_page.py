"""
Threshold a badly lit page
==========================

No single threshold separates ink from paper when a shadow lies across the page. Sauvola's rule gives each pixel its
own, from the mean and the deviation of the pixels around it. One call takes both.

The scan ships with scikit-image.
"""

import matplotlib.pyplot as plt
from skimage.data import page

import fastpool

scan = page()
around = fastpool.pool(scan, ["mean", "std"], 25, stride=1, padding="same")
threshold = around["mean"] * (1 + 0.2 * (around["std"] / 128 - 1))

# %%

figure, axes = plt.subplots(2, 2, figsize=(9, 5.1), layout="constrained")
images = {
    "Scan": scan,
    "One threshold": scan > 150,
    "Each pixel's threshold": threshold,
    "With those thresholds": scan > threshold,
}
for panel, (title, image) in zip(axes.flat, images.items(), strict=True):
    panel.imshow(image, "gray")
    panel.set(title=title, xticks=[], yticks=[])
plt.show()
