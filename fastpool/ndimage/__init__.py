"""The rank and mean filters of ``scipy.ndimage``, and its grey morphology with flat shapes. SciPy isn't needed."""

from ._filters import (
    maximum_filter,
    maximum_filter1d,
    median_filter,
    minimum_filter,
    minimum_filter1d,
    percentile_filter,
    rank_filter,
    uniform_filter,
    uniform_filter1d,
)
from ._morphology import black_tophat, grey_closing, grey_dilation, grey_erosion, grey_opening, white_tophat

__all__ = [
    "black_tophat",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "percentile_filter",
    "rank_filter",
    "uniform_filter",
    "uniform_filter1d",
    "white_tophat",
]
