"""A stable counting sort of samples by their ids, and the loops that move rows to their sorted places and back.

Another thread may change the ids meanwhile. Each is read once into memory that is this call's own, and checked there.
"""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .._numpy cimport PyArray_ImportNumPyAPI, array_data

import numpy as np

PyArray_ImportNumPyAPI()

ctypedef fused word:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Slot:
    uint64_t id
    int64_t number  # 1 more than that of its series; 0 in a free slot

cdef enum:
    FIRST_SLOTS = 4096


cdef void number_by_distance(
    const word *ids, int64_t count, uint64_t least, uint64_t last, int64_t *numbers, int64_t *sizes
) noexcept nogil:
    """A series' number is its id's distance from the least, and at most `last`."""
    cdef uint64_t number
    cdef int64_t i
    for i in range(count):
        number = <word> (ids[i] - <word> least)
        numbers[i] = min(number, last)
        sizes[numbers[i]] += 1


cdef object numbered_by_distance(ids, int64_t *numbers, uint64_t least, uint64_t last):
    """Returns the size of each series, which may be 0."""
    sizes = np.zeros(last + 1, np.int64)
    cdef int64_t *counted = <int64_t *> array_data(sizes)
    cdef const char *source = array_data(ids)
    cdef int64_t count = len(ids), width = ids.itemsize
    with nogil:
        if width == 1:
            number_by_distance(<const uint8_t *> source, count, least, last, numbers, counted)
        elif width == 2:
            number_by_distance(<const uint16_t *> source, count, least, last, numbers, counted)
        elif width == 4:
            number_by_distance(<const uint32_t *> source, count, least, last, numbers, counted)
        else:
            number_by_distance(<const uint64_t *> source, count, least, last, numbers, counted)
    return sizes


cdef inline Slot *slot_for(Slot *slots, uint64_t size, uint64_t id) noexcept nogil:
    """The one that holds the id, or else a free one. `size` is a power of 2."""
    cdef uint64_t at = (id ^ id >> 32) * 0x9E3779B97F4A7C15ULL
    at = (at ^ at >> 29) * 0xBF58476D1CE4E5B9ULL
    at = (at ^ at >> 32) & (size - 1)
    while slots[at].number and slots[at].id != id:
        at = (at + 1) & (size - 1)
    return &slots[at]


cdef object grown(table, uint64_t size):
    """A hash table of that many slots, with the entries of a smaller one."""
    larger = np.zeros((size, 2), np.int64)
    cdef const Slot *old = <const Slot *> array_data(table)
    cdef Slot *slots = <Slot *> array_data(larger)
    cdef int64_t i, count = len(table)
    with nogil:
        for i in range(count):
            if old[i].number:
                slot_for(slots, size, old[i].id)[0] = old[i]
    return larger


cdef object numbered_by_hash(int64_t *numbers, int64_t count):
    """Replaces ids by numbers, in the order in which they first come. Returns the size of each series."""
    cdef uint64_t size = FIRST_SLOTS
    cdef int64_t done = 0, known = 0
    cdef Slot *slots
    cdef Slot *slot
    table = np.zeros((0, 2), np.int64)
    while done < count:
        table = grown(table, size)
        slots = <Slot *> array_data(table)
        with nogil:
            while done < count and <uint64_t> known < size // 2:
                slot = slot_for(slots, size, numbers[done])
                if not slot.number:
                    known += 1
                    slot[0] = Slot(numbers[done], known)
                numbers[done] = slot.number - 1
                done += 1
        size *= 4
    sizes = np.zeros(known, np.int64)
    cdef int64_t *counted = <int64_t *> array_data(sizes)
    with nogil:
        for done in range(count):
            counted[numbers[done]] += 1
    return sizes


cdef bint take_places(int64_t *numbers, int64_t count, int64_t *free) noexcept nogil:
    """Replaces each number by the next free place of its series. Returns whether any sample moves."""
    cdef int64_t i, place, moves = 0
    for i in range(count):
        place = free[numbers[i]]
        free[numbers[i]] = place + 1
        numbers[i] = place
        moves |= place ^ i
    return moves != 0


def places_by_id(ids):
    """Where each sample goes so that those of an id lie together, in their order; or None if they do. Also where each
    of those series ends. `ids` is a vector of integers that isn't empty."""
    ids = np.require(ids, ids.dtype.newbyteorder("="), ["C", "A"])
    places = np.empty(len(ids), np.int64)
    cdef int64_t *numbers = <int64_t *> array_data(places)
    cdef int64_t count = len(places)
    least, greatest = int(ids.min()), int(ids.max())
    if 0 <= greatest - least < len(places) + FIRST_SLOTS:
        sizes = numbered_by_distance(ids, numbers, least % 2**64, greatest - least)
    else:
        np.copyto(places, ids, casting="unsafe")
        sizes = numbered_by_hash(numbers, count)
    ends = np.cumsum(sizes)
    starts = ends - sizes
    cdef int64_t *free = <int64_t *> array_data(starts)
    cdef bint moves
    with nogil:
        moves = take_places(numbers, count, free)
    return places if moves else None, ends[sizes > 0]


cdef inline void move_rows(
    char *target, const char *source, const int64_t *places, int64_t count, size_t width, bint back
) noexcept nogil:
    cdef int64_t i
    if back:
        for i in range(count):
            memcpy(target + i * width, source + places[i] * width, width)
    else:
        for i in range(count):
            memcpy(target + places[i] * width, source + i * width, width)


def move(target, source, places, int64_t planes, bint back):
    """Copies row i of each plane to row ``places[i]``, or if `back` the other way.

    The arrays have no gaps and the same size. `places` is an int64 permutation that no other thread can change.
    """
    assert target.nbytes == source.nbytes and places.flags.c_contiguous and places.dtype == np.int64
    cdef char *to = array_data(target)
    cdef const char *of = array_data(source)
    cdef const int64_t *own = <const int64_t *> array_data(places)
    cdef int64_t count = len(places)
    cdef size_t width = target.nbytes // (planes * count)
    with nogil:
        for _ in range(planes):
            # A constant width makes each copy one load and one store.
            if width == 8:
                move_rows(to, of, own, count, 8, back)
            elif width == 4:
                move_rows(to, of, own, count, 4, back)
            elif width == 2:
                move_rows(to, of, own, count, 2, back)
            elif width == 1:
                move_rows(to, of, own, count, 1, back)
            else:
                move_rows(to, of, own, count, width, back)
            to += count * width
            of += count * width
