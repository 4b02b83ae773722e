"""
Plot ten million samples
========================

A screen has about a thousand columns. Taking every 10,000th sample of this generated recording loses its clicks. The
minimum and the maximum of each block keep every one, and come from one read of the data.
"""

import matplotlib.pyplot as plt
import numpy as np

import fastpool

RATE, BLOCK = 48_000, 10_000

rng = np.random.default_rng(0)
seconds = np.arange(10_000_000) / RATE
loudness = 1500 + 1200 * np.sin(seconds / 6) * np.cos(seconds / 17)
samples = (loudness * rng.standard_normal(len(seconds))).astype(np.int16)
samples[rng.integers(len(samples), size=6)] = 25_000

# %%

envelope = fastpool.pool(samples, ["min", "max"], BLOCK)

# %%

figure, axes = plt.subplots(2, figsize=(9, 4.5), sharex=True, sharey=True, layout="constrained")
axes[0].plot(seconds[::BLOCK], samples[::BLOCK], linewidth=0.7)
axes[0].set(title="Every 10,000th sample")
axes[1].fill_between(seconds[::BLOCK], envelope["min"], envelope["max"], color="tab:blue")
axes[1].set(title="Minimum and maximum of each 10,000", xlabel="seconds")
plt.show()
