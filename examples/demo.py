"""Pool a few arrays with fastpool and with plain NumPy, check that the results agree, and compare the speeds."""

import functools
import time
from collections.abc import Callable, Iterator

import numpy as np

import fastpool

Run = Callable[[], np.ndarray]


def numpy_max(x: np.ndarray, kernel: int, stride: int, padding: int) -> np.ndarray:
    """Max-pool the last two axes the fast way in NumPy: one strided pass per tap and axis."""
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    x = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(padding, padding)] * 2, constant_values=lowest)
    height, width = (length - kernel + 1 for length in x.shape[-2:])
    rows = functools.reduce(np.maximum, (x[..., i : i + height : stride, :] for i in range(kernel)))
    return functools.reduce(np.maximum, (rows[..., j : j + width : stride] for j in range(kernel)))


def numpy_halve(x: np.ndarray, axes: tuple[int, ...], accumulator: type) -> np.ndarray:
    """Average pairs along `axes`. Adding slices is several times faster than reshape and mean."""
    for axis in axes:
        before = (slice(None),) * axis
        x = np.add(x[*before, 0::2], x[*before, 1::2], dtype=accumulator)
    return x / np.float32(2 ** len(axes))


def workloads() -> Iterator[tuple[str, Run, Run]]:
    """Yield a description, then fastpool's and NumPy's way to the same result."""
    rng = np.random.default_rng(0)

    features = rng.standard_normal((1, 64, 112, 112), np.float32)
    yield (
        "max 3x3 stride 2, float32 (1, 64, 112, 112)",
        lambda: fastpool.max_pool2d(features, 3, stride=2, padding=1),
        lambda: numpy_max(features, 3, 2, 1),
    )

    quantized = rng.integers(-128, 128, (1, 20, 20, 256), np.int8).transpose(0, 3, 1, 2)
    yield (
        "max 5x5 stride 1, int8 (1, 256, 20, 20) channels-last",
        lambda: fastpool.max_pool2d(quantized, 5, stride=1, padding=2),
        lambda: numpy_max(quantized, 5, 1, 2),
    )

    photo = rng.integers(0, 256, (1080, 1920, 3), np.uint8)
    yield (
        "mean 2x2, uint8 (1080, 1920, 3)",
        lambda: fastpool.mean_pool(photo, 2, axes=(0, 1), dtype=np.uint8),
        lambda: np.rint(numpy_halve(photo, (0, 1), np.uint16)).astype(np.uint8),
    )

    volume = rng.integers(0, 65536, (64, 256, 256), np.uint16)
    yield (
        "mean 2x2x2, uint16 (64, 256, 256)",
        lambda: fastpool.mean_pool(volume, (2, 2, 2), dtype=np.uint16),
        lambda: np.rint(numpy_halve(volume, (0, 1, 2), np.uint32)).astype(np.uint16),
    )


def best_time(run: Run, repeats: int = 15) -> float:
    """Give the shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    info = fastpool.runtime_info()
    print(f"instruction set: {info['isa']}, threads: up to {info['threads']}\n")
    print(f"{'':<54}{'fastpool':>11}{'NumPy':>12}{'speed-up':>10}")
    for name, ours, numpys in workloads():
        np.testing.assert_array_equal(ours(), numpys(), strict=True)
        fast, slow = best_time(ours), best_time(numpys)
        print(f"{name:<54}{fast * 1e3:8.3f} ms{slow * 1e3:9.3f} ms{slow / fast:9.1f}x")
    print("\nEvery result equals NumPy's.")


if __name__ == "__main__":
    main()
