"""Random footprints, and calls that take them."""

import math

import numpy as np

from tests import reference
from tests.arrays import arrange, choose
from tests.cases import MAX_TAPS, any_axes_case, flip


def random_footprint(rng, box):
    """Return bools with at least one tap: round, hollow, lopsided, striped, scattered, or a single one."""
    places = np.indices(box)
    from_centre = [(place - (n - 1) / 2) / (n / 2) for place, n in zip(places, box, strict=True)]
    distance = np.sqrt(sum(offset**2 for offset in from_centre))
    cells = choose(rng, [
        distance <= 1,
        (0.6 <= distance) & (distance <= 1),
        distance > 0.7,
        sum(from_centre) <= 0,
        sum(place == n // 2 for place, n in zip(places, box, strict=True)) >= len(box) - 1,
        places.sum(0) % 2 == 0,
        rng.random(box) < 0.15,
        rng.random(box) < 0.5,
        rng.random(box) < 0.9,
        np.zeros(box, bool),
    ])  # fmt: skip
    if not cells.any():
        cells.flat[rng.integers(cells.size)] = True
    return cells


def as_given(rng, cells):
    """Return the footprint as a user might hold it: in any layout, perhaps as numbers."""
    marked = choose(rng, [cells, cells, cells * np.uint8(255), cells * 1.0, cells * np.int16(1)])
    return arrange(rng, marked, choose(rng, ["c", "c", "fortran", "sliced", "reversed", "swapped", "read_only"]))


def with_footprint(rng, windows):
    """Return an any-axes call's keywords with a footprint in its box. The size, and a stride of 1, may be left out."""
    options = windows | {"footprint": as_given(rng, random_footprint(rng, windows["kernel_size"]))}
    if flip(rng, 0.8):
        del options["kernel_size"]
    if set(options["stride"]) == {1} and flip(rng):
        del options["stride"]
    return options


def footprint_case(rng, dtype, special=False, borders=0.35):
    """As `any_axes_case`, with a footprint."""
    while True:
        x, windows = any_axes_case(rng, dtype, special, borders)
        box = windows["kernel_size"]
        if box is None or None in box or windows["stride"] is None or math.prod(box) < 3:
            continue
        geometry = {key: value for key, value in windows.items() if key != "padding_value"}
        if math.prod(reference.output_shape(x.shape, **geometry)) * math.prod(box) <= MAX_TAPS:
            return x, with_footprint(rng, windows)
