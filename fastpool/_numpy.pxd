# The little of NumPy's C API that a call needs. It is several times quicker than buffers and calls to np.empty.
from cpython.object cimport PyObject, PyTypeObject
from libc.stdint cimport int64_t, uintptr_t

cdef extern from "numpy/arrayobject.h":
    """
    #define FP_ARRAY(object) ((PyArrayObject *)(object))
    #define array_data(array) PyArray_BYTES(FP_ARRAY(array))
    #define array_rank(array) PyArray_NDIM(FP_ARRAY(array))
    #define array_shape(array) ((const int64_t *)PyArray_DIMS(FP_ARRAY(array)))
    #define array_strides(array) ((const int64_t *)PyArray_STRIDES(FP_ARRAY(array)))
    #define array_dtype(array) Py_NewRef((PyObject *)PyArray_DESCR(FP_ARRAY(array)))
    #define array_dtype_class(array) ((uintptr_t)Py_TYPE((PyObject *)PyArray_DESCR(FP_ARRAY(array))))
    #define array_has_metadata(array) (PyDataType_METADATA(PyArray_DESCR(FP_ARRAY(array))) != NULL)
    #define array_kind(array) (PyArray_DESCR(FP_ARRAY(array))->kind)
    #define array_item_size(array) PyArray_ITEMSIZE(FP_ARRAY(array))
    #define array_is_half(array) (PyArray_TYPE(FP_ARRAY(array)) == NPY_HALF)
    #define array_is_swapped(array) PyArray_ISBYTESWAPPED(FP_ARRAY(array))
    #define array_is_writeable(array) PyArray_ISWRITEABLE(FP_ARRAY(array))
    #define array_set_base(array, base) PyArray_SetBaseObject(FP_ARRAY(array), Py_NewRef(base))
    #define item_size(dtype) PyDataType_ELSIZE((PyArray_Descr *)(dtype))
    #define new_array(dtype, rank, shape, strides, data) \\
        PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), rank, (npy_intp *)(shape), \\
                             (npy_intp *)(strides), data, (data) ? NPY_ARRAY_WRITEABLE : 0, NULL)
    """
    PyTypeObject PyArray_Type

    int PyArray_ImportNumPyAPI() except -1
    bint PyArray_Check(object)
    bint PyArray_CheckExact(object)
    char *array_data(object)
    int array_rank(object)
    const int64_t *array_shape(object)
    const int64_t *array_strides(object)
    object array_dtype(object)
    uintptr_t array_dtype_class(object)
    bint array_has_metadata(object)
    char array_kind(object)
    int64_t array_item_size(object)
    bint array_is_half(object)
    bint array_is_swapped(object)
    bint array_is_writeable(object)
    int array_set_base(object array, object base) except -1
    int64_t item_size(object dtype)
    object new_array(object dtype, int rank, const int64_t *shape, const int64_t *strides, char *data)

cdef extern from *:
    """
    /* Cython makes each of these a call, which a small call feels. Python's own inline ones keep to the stable ABI. */
    #undef Py_INCREF
    #undef Py_DECREF
    #undef Py_XDECREF
    #define Py_INCREF(object) (Py_INCREF)((PyObject *)(object))
    #define Py_DECREF(object) (Py_DECREF)((PyObject *)(object))
    #define Py_XDECREF(object) (Py_XDECREF)((PyObject *)(object))
    """
    # Borrowed.
    PyObject *item "PyTuple_GetItem"(tuple, Py_ssize_t)


cdef inline bint has_shape(array, int rank, const int64_t *shape) noexcept:
    cdef int axis
    for axis in range(rank if array_rank(array) == rank else 0):
        if array_shape(array)[axis] != shape[axis]:
            return False
    return array_rank(array) == rank


cdef inline tuple as_tuple(int rank, const int64_t *shape):
    return tuple([shape[axis] for axis in range(rank)])
