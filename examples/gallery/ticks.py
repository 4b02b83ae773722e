"""
Candles and bands from trades
=============================

Trades come at uneven times, so their windows are lengths of time. One call turns these generated ticks into
five-minute candles. Another gives, at every trade, the volume-weighted price of the last half hour and its deviation.
"""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.dates import DateFormatter

import fastpool

rng = np.random.default_rng(4)
opening = np.datetime64("2024-05-02T09:30", "ms")
times = opening + np.sort(rng.beta(0.7, 0.7, 20_000) * 4 * 3_600_000).astype(int)
prices = 100 + rng.normal(0, 0.01, len(times)).cumsum()
volumes = rng.geometric(0.01, len(times))

# %%
# ``at`` gives each candle's end. With ``closed="left"``, a trade at that very time goes to the next candle.

ends = opening + np.arange(5, 241, 5).astype("timedelta64[m]")
candles = fastpool.rolling_pool(prices, ["first", "max", "min", "last"], "5min", by=times, at=ends, closed="left")
recent = fastpool.rolling_pool(prices, ["mean", "std"], "30min", by=times, weights=volumes)

# %%

figure, axes = plt.subplots(figsize=(9, 4.5), layout="constrained")
spread = 2 * recent["std"]
axes.fill_between(times, recent["mean"] - spread, recent["mean"] + spread, alpha=0.15, label="± 2 deviations")
axes.plot(times, recent["mean"], label="weighted price of 30 minutes")
middles = ends - np.timedelta64(150, "s")
colours = np.where(candles["last"] >= candles["first"], "seagreen", "firebrick")
axes.vlines(middles, candles["min"], candles["max"], colours, linewidth=1)
axes.vlines(middles, candles["first"], candles["last"], colours, linewidth=6)
axes.xaxis.set_major_formatter(DateFormatter("%H:%M"))
axes.set(ylabel="price")
axes.legend()
plt.show()
