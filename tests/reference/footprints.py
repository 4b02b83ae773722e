"""The windows of a footprint: those of its bounding box, with only the true cells as taps."""

import numpy as np

from .windows import Windows, padding_of, per_axis, sliding_taps, sources


def box_of(footprint, stride):
    """Return the kernel_size and the stride of its bounding box."""
    is_default = stride is None or (not np.isscalar(stride) and len(stride) == 0)
    return np.shape(footprint), 1 if is_default else stride


def _elements(length, count, kernel, stride, dilation, before, after, mode):
    """Return, along one axis, the element under each cell of each window's box, or -1 where there is none."""
    table = np.full((count, kernel), -1)
    low, high = (-before, length + after) if mode else (0, length)
    for o, row in enumerate(table):
        places = [o * stride - before + j * dilation for j in range(kernel)]
        cells = [j for j, place in enumerate(places) if low <= place < high]
        held = [places[j] for j in cells]
        row[cells] = sources(held, length, mode) if mode else held
    return table


def footprint_windows(shape, axes, footprint, stride, padding, dilation, ceil_mode, padding_mode):
    """As `Windows.sliding`. Axis i of the footprint lies along `axes[i]`."""
    kernels, stride = box_of(footprint, stride)
    n = len(axes)
    strides, dilations, modes = per_axis(stride, n), per_axis(dilation, n), per_axis(padding_mode, n)
    boxes, _ = sliding_taps([shape[axis] for axis in axes], kernels, stride, padding, dilation, ceil_mode, modes)
    order = np.argsort(axes)
    cells = np.nonzero(np.transpose(footprint, order))  # in row-major order of the input's axes
    longer = list(shape)
    offsets = np.zeros((1, len(cells[0])), np.int64)
    for i, own_cells in zip(order, cells, strict=True):
        length, span = shape[axes[i]], dilations[i] * (kernels[i] - 1) + 1
        sides = padding_of(padding, i, n, length, span, strides[i])
        table = _elements(length, len(boxes[i]), kernels[i], strides[i], dilations[i], *sides, modes[i])
        longer[axes[i]] += modes[i] == "constant"
        outer, inner = offsets[:, None], table[:, own_cells]
        offsets = np.where((outer < 0) | (inner < 0), -1, outer * longer[axes[i]] + inner).reshape(-1, len(own_cells))
    return Windows(longer, axes, [len(boxes[i]) for i in order], offsets[None])
