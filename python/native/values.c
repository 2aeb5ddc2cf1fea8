/* Python objects as the recorder's names and arguments. */
#include "native.h"

enum { CACHE_SLOTS = 512 };

/* Names are mostly literals, so the same object comes again. Each slot holds a reference. */
static struct {
    PyObject *text;
    stepscope_name name;
} cache[CACHE_SLOTS];

/* New bytes of UTF-8. Lone surrogates, which file names may hold, are spelt out. */
static PyObject *encode(PyObject *object)
{
    PyObject *text = PyObject_Str(object);
    PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    Py_XDECREF(text);
    return bytes;
}

stepscope_name native_name(PyObject *object)
{
    size_t slot = ((uintptr_t)object >> 4) % CACHE_SLOTS;
    if (cache[slot].text == object) {
        return cache[slot].name;
    }
    PyObject *bytes = encode(object);
    if (bytes == NULL) {
        return 0;
    }
    stepscope_name name = stepscope_intern(PyBytes_AsString(bytes));
    Py_DECREF(bytes);
    if (PyUnicode_CheckExact(object)) {
        PyObject *previous = cache[slot].text;
        cache[slot].text = Py_NewRef(object);
        cache[slot].name = name;
        Py_XDECREF(previous);
    }
    return name;
}

static bool set_number(const stepscope_scope *scope, stepscope_name key, PyObject *value)
{
    if (PyFloat_Check(value)) {
        stepscope_set_double(scope, key, PyFloat_AsDouble(value));
        return true;
    }
    int overflow = 1;
    bool is_integer = PyLong_CheckExact(value) || (PyIndex_Check(value) && !PyBool_Check(value));
    long long number = is_integer ? PyLong_AsLongLongAndOverflow(value, &overflow) : 0;
    if (overflow != 0 || (number == -1 && PyErr_Occurred())) {
        return false;
    }
    stepscope_set_int(scope, key, number);
    return true;
}

/* A value that cannot be shown must not stop training, but Ctrl-C must, and so must what the
 * script's signal handler raises meanwhile. */
static bool forgive_error(void)
{
    if (!PyErr_Occurred() || !PyErr_ExceptionMatches(PyExc_Exception)) {
        return !PyErr_Occurred();
    }
    PyObject *type = NULL;
    PyObject *error = NULL;
    PyObject *traceback = NULL;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback != NULL) {
        PyException_SetTraceback(error, traceback);
    }
    PyObject *signals = PyImport_ImportModule("stepscope._signals");
    PyObject *result =
        signals ? PyObject_CallMethod(signals, "pass_on_if_scripts", "(O)", error) : NULL;
    Py_XDECREF(signals);
    Py_XDECREF(result);
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return result != NULL;
}

bool native_set_argument(const stepscope_scope *scope, stepscope_name key, PyObject *value)
{
    if (scope->start == 0 || set_number(scope, key, value)) {
        return true;
    }
    if (!forgive_error()) {
        return false;
    }
    PyObject *bytes = encode(value);
    stepscope_set_text(scope, key, bytes == NULL ? "(unprintable)" : PyBytes_AsString(bytes));
    Py_XDECREF(bytes);
    return forgive_error();
}
