from ._operation cimport Operation


cdef Operation operation_for(describe, tuple arrays, tuple options)
