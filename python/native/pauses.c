/* Records the garbage collector's pauses. In C, because it may run thousands of times a second. */
#include "base/clock.h"
#include "native.h"

/* Shorter ones would crowd the steps out of the ring, and explain nothing. */
#define SHORTEST_PAUSE_NS (200 * NS_PER_US)

static stepscope_scope pause_scope;
static int64_t pause_start_ns;

static PyObject *on_collection(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *phase = NULL;
    PyObject *details = NULL;
    if (!PyArg_ParseTuple(arguments, "UO!", &phase, &PyDict_Type, &details)) {
        return NULL;
    }
    if (PyUnicode_CompareWithASCIIString(phase, "start") == 0) {
        pause_start_ns = clock_monotonic_ns();
        stepscope_scope_begin(&pause_scope, STEPSCOPE_NAME("python_gc"), STEPSCOPE_LEVEL_CRITICAL);
        return NONE;
    }
    if (clock_monotonic_ns() - pause_start_ns < SHORTEST_PAUSE_NS) {
        stepscope_scope_cancel(&pause_scope);
        return NONE;
    }
    PyObject *generation = PyDict_GetItemString(details, "generation");
    bool described = generation == NULL ||
                     native_set_argument(&pause_scope, STEPSCOPE_NAME("generation"), generation);
    stepscope_scope_end(&pause_scope);
    return described ? NONE : NULL;
}

bool native_add_pauses(PyObject *module)
{
    static PyMethodDef functions[] = {{"on_collection", on_collection, METH_VARARGS, NULL}, {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
