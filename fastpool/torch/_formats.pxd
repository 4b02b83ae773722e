# A tensor's memory format, from its shape and strides.
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

cdef enum:
    MOST_AXES = 5  # of a batch of volumes

cdef enum:  # The memory formats that a tensor's strides leave no doubt about.
    NO_FORMAT, CONTIGUOUS, CHANNELS_LAST


cdef inline void dense_strides(int64_t *strides, const int64_t *shape, int rank, bint channels_last) noexcept:
    """They wrap around if the shape is too large."""
    cdef uint64_t step = shape[1] if channels_last else 1
    for axis in range(rank - 1, -1, -1):
        if channels_last and axis == 1:
            strides[axis] = 1
        else:
            strides[axis] = step
            step *= <uint64_t> shape[axis]


cdef inline int format_of(const int64_t *shape, const int64_t *strides, int rank, int pooled) noexcept:
    """Of a batch that has several channels, and several pixels in each."""
    cdef int64_t[MOST_AXES] dense
    cdef bint has_several_pixels = False
    if rank != pooled + 2 or rank > MOST_AXES or shape[1] < 2:
        return NO_FORMAT
    for axis in range(rank):
        has_several_pixels |= axis > 1 and shape[axis] > 1
        if shape[axis] < 1:
            return NO_FORMAT
    if not has_several_pixels:
        return NO_FORMAT
    for format in range(CONTIGUOUS, CHANNELS_LAST + 1):
        dense_strides(dense, shape, rank, format == CHANNELS_LAST)
        if not memcmp(dense, strides, rank * sizeof(int64_t)):
            return format
    return NO_FORMAT
