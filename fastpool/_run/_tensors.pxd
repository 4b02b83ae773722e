from libc.stdint cimport int64_t


cdef char *address_of(tensor, int64_t element_bytes) except NULL
