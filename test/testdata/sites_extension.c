/* An extension of Python that makes calls without the GIL. With -DLIBRARY it is the library that takes them. */
#ifdef LIBRARY
int hipDeviceSynchronize(void) { return 0; }
int MPI_Barrier(void *comm) { return comm != 0; }
#else
#include <Python.h>

int hipDeviceSynchronize(void);
int MPI_Barrier(void *comm);

static PyObject *synchronize(PyObject *self, PyObject *none) {
    Py_BEGIN_ALLOW_THREADS
    hipDeviceSynchronize();
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject *barriers(PyObject *self, PyObject *count) {
    long left = PyLong_AsLong(count);
    Py_BEGIN_ALLOW_THREADS
    while (left-- != 0)
        MPI_Barrier(NULL);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"synchronize", synchronize, METH_NOARGS}, {"barriers", barriers, METH_O}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "extension", NULL, -1, methods};

PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&module); }
#endif
