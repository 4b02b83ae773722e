# The little of NumPy's C API that a call needs. It is several times quicker than buffers and calls to np.empty.
from cpython.object cimport PyObject, PyTypeObject

cdef extern from "numpy/arrayobject.h":
    """
    #define FP_ARRAY(object) ((PyArrayObject *)(object))
    #define array_data(array) PyArray_BYTES(FP_ARRAY(array))
    #define array_rank(array) PyArray_NDIM(FP_ARRAY(array))
    #define array_shape(array) PyArray_DIMS(FP_ARRAY(array))
    #define array_strides(array) PyArray_STRIDES(FP_ARRAY(array))
    #define array_dtype(array) ((PyObject *)PyArray_DESCR(FP_ARRAY(array)))
    #define array_item_size(array) PyArray_ITEMSIZE(FP_ARRAY(array))
    #define array_is_writeable(array) PyArray_ISWRITEABLE(FP_ARRAY(array))
    #define array_set_base(array, base) PyArray_SetBaseObject(FP_ARRAY(array), Py_NewRef(base))
    #define new_array(dtype, rank, shape, strides, data) \\
        PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), rank, shape, strides, data, \\
                             (data) ? NPY_ARRAY_WRITEABLE : 0, NULL)
    """
    ctypedef Py_ssize_t npy_intp
    enum:
        NPY_MAXDIMS
    PyTypeObject PyArray_Type

    int PyArray_ImportNumPyAPI() except -1
    bint PyArray_Check(PyObject *)
    char *array_data(PyObject *)
    int array_rank(PyObject *)
    const npy_intp *array_shape(PyObject *)
    const npy_intp *array_strides(PyObject *)
    PyObject *array_dtype(PyObject *)
    npy_intp array_item_size(PyObject *)
    bint array_is_writeable(PyObject *)
    int array_set_base(object array, object base) except -1
    object new_array(object dtype, int rank, const npy_intp *shape, const npy_intp *strides, char *data)
