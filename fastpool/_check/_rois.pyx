"""From boxes to the engine's own copy of them, as an ``fp_roi`` each, or an error."""

from libc.math cimport INFINITY, ceil, fabs, floor, isfinite, round
from libc.stdint cimport int64_t

from .._numpy cimport PyArray_ImportNumPyAPI, array_data, new_array

import numpy as np

from .arguments import flag, integer, real_number, shown
from .arrays import as_array, type_of

cdef extern from "fastpool.h":
    const double FP_NARROW_PLACES

    ctypedef struct fp_roi_side:
        double start, bin, samples

    ctypedef struct fp_roi:
        double image, number
        fp_roi_side side[2]

PyArray_ImportNumPyAPI()

cdef object DOUBLE = np.dtype(np.float64)
cdef double FARTHEST = 1e150  # pixels, to which corners are held so that their distance is finite

cdef struct Cutting:
    double scale, ratio  # the ratio is 0 if it follows the box
    bint narrow, samples, aligned


cdef object as_rows(value, int columns):
    array = as_array(value, "boxes")
    if array.dtype.kind not in "iuf" and (array.dtype.kind == "b" or type_of(array.dtype) is None):
        raise TypeError(f"boxes must hold integers or floats, got {array.dtype}")
    if array.shape != (0,) and (array.ndim != 2 or array.shape[1] != columns):
        raise ValueError(f"boxes must have the shape (K, 5), or be a list of (k, 4) for each image, got {array.shape}")
    return array.astype(DOUBLE, "C").reshape(-1, columns)


cdef object copied(boxes):
    """A float64 row of the image and the corners for each."""
    if isinstance(boxes, (list, tuple)) and boxes:
        first = as_array(boxes[0], "boxes")
        if first.ndim > 1 or not first.size:
            corners = [as_rows(own, 4) for own in boxes]
            images = np.repeat(range(len(corners)), [len(own) for own in corners])
            return as_rows(np.column_stack([images, np.concatenate(corners)]), 5)
    return as_rows(boxes, 5)


cdef inline double rounded(double place, bint narrow) noexcept:
    return <float> place if narrow and fabs(place) < FP_NARROW_PLACES else place


cdef double in_pixels(double corner, double scale, bint narrow) noexcept:
    return min(max(rounded(rounded(corner, narrow) * rounded(scale, narrow), narrow), -FARTHEST), FARTHEST)


cdef fp_roi_side cut_side(double first, double last, double bins, Cutting c) noexcept:
    """torchvision computes in the data's type, and its rounding decides how many pixels and samples a bin has."""
    start, end = in_pixels(first, c.scale, c.narrow), in_pixels(last, c.scale, c.narrow)
    if not c.samples:
        return fp_roi_side(round(start), rounded(max(round(end) - round(start) + 1, 1) / bins, c.narrow), 0)
    cdef double shift = 0.5 * c.aligned, least = -INFINITY if c.aligned else 1
    size = rounded(rounded(end - shift, c.narrow) - rounded(start - shift, c.narrow), c.narrow)
    samples = c.ratio if c.ratio else max(ceil(rounded(max(size, least) / bins, c.narrow)), 0)
    start, end = in_pixels(first, c.scale, False), in_pixels(last, c.scale, False)
    return fp_roi_side(start - shift, max(end - start, least) / bins, samples)


def checked_rois(boxes, int64_t images, tuple size, bint narrow, spatial_scale, *sampling):
    """With four axes. `sampling` is roi_align's `sampling_ratio` and `aligned`, and `narrow` data isn't float64."""
    cdef Cutting c = Cutting(real_number(spatial_scale, "spatial_scale"), 0, narrow, len(sampling), False)
    if not 0 < c.scale < INFINITY:
        raise ValueError(f"spatial_scale must be positive and finite, got {shown(spatial_scale)}")
    if sampling:
        c.ratio, c.aligned = min(max(integer(sampling[0], "sampling_ratio"), 0), 2**52), flag(sampling[1], "aligned")
    rows = copied(boxes)
    cdef int64_t[4] shape = [len(rows), 1, 1, sizeof(fp_roi) // sizeof(double)]
    cdef double[2] bins = [size[0], size[1]]
    rois = new_array(DOUBLE, 4, shape, NULL, NULL)
    cdef const double *box
    cdef fp_roi *roi
    for k in range(shape[0]):
        box, roi = <double *> array_data(rows) + 5 * k, <fp_roi *> array_data(rois) + k
        if not 0 <= box[0] < images:
            raise IndexError(f"boxes[{k}] names image {box[0]:g}, but input has {images}")
        if box[0] != floor(box[0]):
            raise ValueError(f"boxes must start with a whole image number, but boxes[{k}] has {box[0]:g}")
        if not (isfinite(box[1]) and isfinite(box[2]) and isfinite(box[3]) and isfinite(box[4])):
            raise ValueError(f"boxes must have finite corners, but boxes[{k}] has {rows[k, 1:].tolist()}")
        roi.image, roi.number = box[0], k
        roi.side[0], roi.side[1] = cut_side(box[2], box[4], bins[0], c), cut_side(box[1], box[3], bins[1], c)
    return rois
