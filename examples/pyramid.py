"""Build a multiscale pyramid of a Zarr array that needn't fit in memory.

Level n, the array "n" of the new group, is 2**n times smaller along each of the last three axes (or both axes of
an image). Every level is computed from the full resolution, so rounding doesn't pile up, a mode is the true mode,
and a ragged edge is weighted by the voxels that it has. The source is read once.

Needs dask and zarr 3.
"""

import argparse
from collections.abc import Sequence
from typing import Any, Literal, get_args

import dask.array as da
import zarr
from dask.diagnostics import ProgressBar

import fastpool

Method = Literal["mean", "median", "mode", "max", "min"]


def build_pyramid(source: str, destination: str, levels: int = 4, method: Method = "mean", block: int = 256) -> None:
    """Write levels 1 to `levels` of the array at `source` to a new group at `destination`.

    Parameters
    ----------
    source, destination : str
        Paths. Nothing may exist at `destination` yet.
    levels : int
        The number of levels.
    method : str
        Use "mode" for labels.
    block : int
        The edge of the cubes that tasks read. Each thread holds a few of them in memory.
    """
    stored = zarr.open_array(source, mode="r")
    spatial = min(stored.ndim, 3)
    block += -block % 2**levels  # no window then straddles two blocks
    leading = (1,) * (stored.ndim - spatial)
    volume = da.from_array(stored, chunks=leading + (block,) * spatial)

    if volume.dtype == bool and method == "mean":
        method = "median"  # the majority, which keeps the dtype
    pyramid = fastpool.pyramid(volume, [(2,) * spatial] * levels, method)
    group = zarr.open_group(destination, mode="w-")
    # A stored chunk per task: each is written as soon as it exists, and by one thread, so no lock is needed.
    targets: list[Any] = [
        group.create_array(str(level), shape=array.shape, dtype=array.dtype, chunks=array.chunksize)
        for level, array in enumerate(pyramid, start=1)
    ]
    with ProgressBar():
        da.store(pyramid, targets, lock=False)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", help="a Zarr array")
    parser.add_argument("destination", help="the Zarr group to create")
    parser.add_argument("--levels", type=int, default=4, help="number of levels (default: %(default)s)")
    parser.add_argument(
        "--method", choices=get_args(Method), default="mean", help="mode suits labels (default: %(default)s)"
    )
    parser.add_argument("--block", type=int, default=256, help="edge of the cube a task reads (default: %(default)s)")
    arguments = parser.parse_args(argv)
    if arguments.levels < 1 or arguments.block < 1:
        parser.error("--levels and --block must be at least 1")
    try:
        build_pyramid(**vars(arguments))
    except (FileNotFoundError, FileExistsError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
