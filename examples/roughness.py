"""Draw the roughness of a terrain whose raster has gaps.

Roughness is the standard deviation of the heights around a pixel. Taken as heights, the gaps would swamp every window
that touches them. Skipped, they leave no rim, and narrow ones close.

Needs matplotlib.
"""

import argparse
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import fastpool

NODATA = -9999
WINDOW = 9


def roughness(heights: np.ndarray, window: int = WINDOW) -> np.ndarray:
    """The deviation around each pixel; NaN where most of the window is missing."""
    return fastpool.std_pool(
        heights,
        window,
        stride=1,
        padding="same",
        padding_mode="reflect",
        nodata=NODATA,
        min_count=window**2 // 2 + 1,
        fill_value=np.nan,
    )


def survey(rng: np.random.Generator, size: int = 384) -> np.ndarray:
    """Make up int16 heights in metres: a plain that rises to mountains, with a lake, lost scan lines and speckle."""

    def hills(width: int) -> np.ndarray:
        field = rng.normal(size=(size, size))
        for _ in range(3):  # three box filters are nearly a Gaussian
            field = fastpool.mean_pool(field, width, stride=1, padding="same", padding_mode="wrap")
        return field / field.std()

    y, x = np.mgrid[:size, :size] / size
    upland = 1 / (1 + np.exp(-12 * (x - 0.5) - hills(size // 6)))
    ridges = 2 - np.abs(hills(size // 12))
    heights = 300 + 15 * hills(size // 8) + upland * (400 + 250 * ridges + 20 * hills(5))

    lake = np.hypot(x - 0.22, y - 0.65) + 0.02 * hills(size // 12) < 0.12
    lines = (np.arange(size) % 64 // 2 == 16)[:, None] & (x > 0.35)
    speckle = rng.random((size, size)) < 0.01
    return np.where(lake | lines | speckle, NODATA, heights).astype(np.int16)


def draw(heights: np.ndarray, rough: np.ndarray, path: str) -> None:
    panels = [
        (np.ma.masked_equal(heights, NODATA), "cividis", "Height, with gaps in white"),
        (rough, "viridis", f"Deviation in {WINDOW} × {WINDOW} pixels"),
    ]
    figure = Figure(figsize=(10, 4.3), layout="constrained")
    for axes, (values, colours, title) in zip(figure.subplots(1, 2), panels, strict=True):
        image = axes.imshow(values, colormaps[colours].with_extremes(bad="white"), interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
        figure.colorbar(image, label="metres")
    figure.savefig(path)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("picture", nargs="?", default="roughness.png", help="the file to write (default: %(default)s)")
    path = parser.parse_args(argv).picture
    heights = survey(np.random.default_rng(0))
    rough = roughness(heights)
    draw(heights, rough, path)
    print(f"{path}: gaps are {np.mean(heights == NODATA):.1%} of the heights, {np.isnan(rough).mean():.1%} of the map")


if __name__ == "__main__":
    main()
