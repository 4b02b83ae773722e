"""Find the peaks of a heat map, counting a plateau once.

The usual test, ``heat == max_pool(heat)``, passes every pixel of a flat top, so a saturated or quantized map
reports one object many times. Ties in fastpool go to the first tap, so asking instead whether a pixel is the one
that its own window picked settles most of them. Following equal neighbours settles the rest, such as the two arms
of a U.
"""

import numpy as np

import fastpool


def find_peaks(heat: np.ndarray, threshold: float, radius: int = 1) -> np.ndarray:
    """Find the local maxima of an array with any number of axes.

    Parameters
    ----------
    heat : ndarray
        The map. Nothing within `radius` of a NaN is a peak.
    threshold : float
        Peaks are higher than this.
    radius : int
        Equal values within this distance along every axis belong to one plateau. A plateau is a peak if nothing
        within that distance of it is higher.

    Returns
    -------
    ndarray
        A row of coordinates per peak, in row-major order. A plateau is given by its first pixel.
    """
    window = (2 * radius + 1,) * heat.ndim
    highest, winner = fastpool.max_pool(heat, window, stride=1, padding=radius, return_indices=True)
    position = np.arange(heat.size).reshape(heat.shape)
    top = (heat == highest) & (heat > threshold)

    peaks = []
    seen: set[tuple[int, ...]] = set()
    for start in map(tuple, np.argwhere(top & (winner == position)).tolist()):
        if start not in seen:
            pixels = plateau(heat, start, radius)
            seen |= pixels
            if all(top[pixel] for pixel in pixels):  # otherwise it is a shelf on a slope
                peaks.append(start)
    return np.array(peaks, np.intp).reshape(-1, heat.ndim)


def plateau(heat: np.ndarray, start: tuple[int, ...], radius: int) -> set[tuple[int, ...]]:
    """Collect the pixels that steps of up to `radius` between equal values reach from `start`."""
    pixels, pending = {start}, [start]
    while pending:
        around = tuple(slice(max(i - radius, 0), i + radius + 1) for i in pending.pop())
        equal = np.argwhere(heat[around] == heat[start]) + [part.start for part in around]
        new = set(map(tuple, equal.tolist())) - pixels
        pixels |= new
        pending += new
    return pixels


def main() -> None:
    y, x = np.mgrid[:64, :64]
    blobs = [(12, 15, 0.8), (30, 45, 1.6), (50, 20, 2.5)]
    heat = np.sum([height * np.exp(-((y - cy) ** 2 + (x - cx) ** 2) / 18) for cy, cx, height in blobs], axis=0)
    heat = np.minimum(heat, 1.0)  # two of the three blobs saturate

    naive = (heat == fastpool.max_pool(heat, 3, stride=1, padding=1)) & (heat > 0.5)
    peaks = find_peaks(heat, threshold=0.5)
    print(f"heat == max_pool(heat) finds {naive.sum()} peaks")
    print(f"find_peaks finds {len(peaks)}: {peaks.tolist()}")


if __name__ == "__main__":
    main()
