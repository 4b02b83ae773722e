"""
Monthly means on a coarser globe
================================

A year of generated daily temperatures, on a grid of 2°, becomes monthly means on a grid of 7.5°. Months differ in
length, so they are groups. The two grids don't line up, so the new cells are areas. Cells shrink towards the poles, so
each is weighted by the cosine of its latitude.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastpool

days = np.arange("2023-01-01", "2024-01-01", dtype="datetime64[D]")
latitudes = np.radians(np.arange(-89, 90, 2))[:, None]
longitudes = np.radians(np.arange(1, 360, 2))
season = -np.cos(2 * np.pi * np.arange(len(days)) / 365)[:, None, None]
land = 1 + 0.5 * np.sin(latitudes) + np.sin(2 * longitudes + 3 * latitudes) * np.cos(latitudes)
weather = np.random.default_rng(0).normal(0, 4, (len(days), 90, 180))
celsius = 28 - 45 * np.sin(latitudes) ** 2 + 12 * season * np.sin(latitudes) * land + weather

# %%
# The axes are (time, latitude, longitude). A size of ``None`` pools a whole axis.

months = days.astype("datetime64[M]").astype(int) % 12
monthly = fastpool.segment_pool(celsius, "mean", ids=months)

areas = np.cos(latitudes)
coarse = fastpool.area_pool(monthly, (24, 48), weights=areas)
weighted = fastpool.mean_pool(monthly, (None, None), weights=areas).ravel()
unweighted = fastpool.mean_pool(monthly, (None, None)).ravel()

# %%
# Without the weights, the poles count for too much, and the globe comes out far too cold.

figure, axes = plt.subplot_mosaic([["day", "mean"], ["month", "mean"]], figsize=(9, 5), layout="constrained")
for name, field, title in ("day", celsius[195], "15 July, 2°"), ("month", coarse[6], "July, 7.5°"):
    image = axes[name].imshow(field, "RdYlBu_r", vmin=-35, vmax=35, origin="lower", extent=(0, 360, -90, 90))
    axes[name].set(title=title)
figure.colorbar(image, ax=[axes["day"], axes["month"]], label="°C")
axes["mean"].plot(range(1, 13), weighted, "o-", label="weighted by area")
axes["mean"].plot(range(1, 13), unweighted, "o-", label="unweighted")
axes["mean"].set(title="Global mean", xlabel="month", ylabel="°C")
axes["mean"].legend()
plt.show()
