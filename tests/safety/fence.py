"""Arrays that touch a page which may be neither read nor written."""

import ctypes
import mmap
import sys

import numpy as np

PROT_NONE, PAGE_NOACCESS = 0, 1


def forbid(page):
    place = ctypes.c_void_p(page.ctypes.data), ctypes.c_size_t(mmap.PAGESIZE)
    if sys.platform == "win32":
        assert ctypes.windll.kernel32.VirtualProtect(*place, PAGE_NOACCESS, ctypes.byref(ctypes.c_ulong()))
    else:
        assert not ctypes.CDLL(None).mprotect(*place, PROT_NONE)


class Fence:
    """Room for one array at a time, between two such pages."""

    def __init__(self, size=2**24):
        pages = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
        for page in pages, pages[-mmap.PAGESIZE :]:
            forbid(page)
        self.room = pages[mmap.PAGESIZE : -mmap.PAGESIZE]

    def like(self, array, at_end):
        """Return an array with the same positive strides, whose first or last byte is next to a page. It holds junk."""
        extent = array.itemsize + sum((n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True))
        start = len(self.room) - extent if at_end else 0
        self.room[start : start + extent] = 0x55
        return np.ndarray(array.shape, array.dtype, self.room, start, array.strides)

    def copy(self, array, at_end):
        placed = self.like(array, at_end)
        placed[...] = array
        return placed
