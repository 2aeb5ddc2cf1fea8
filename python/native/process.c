/* What Python cannot do to its own process, or not without running bytecode, in which a signal
 * handler's exception could be lost. */
#include "native.h"

#include "record/python_channel.h"

#include <malloc.h>
#include <signal.h>
#include <sys/stat.h>

#if __GLIBC_PREREQ(2, 33)
#define read_heap mallinfo2
#else
/* The manylinux wheel is built against a glibc without it, and mostly runs on one with it. */
struct mallinfo2 {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};
extern struct mallinfo2 mallinfo2(void) __attribute__((weak));

/* mallinfo() gives only the low 32 bits. This takes the sum with them that is nearest the last. */
static size_t follow_sum(size_t last, int low_bits)
{
    int64_t sum = (int64_t)last + (int32_t)((uint32_t)low_bits - (uint32_t)last);
    return sum < 0 ? (uint32_t)low_bits : (size_t)sum;
}

static struct mallinfo2 read_heap(void)
{
    if (mallinfo2 != NULL) {
        return mallinfo2();
    }
    static struct mallinfo2 heap; /* Guarded by the GIL. */
    struct mallinfo now = mallinfo();
    heap.uordblks = follow_sum(heap.uordblks, now.uordblks);
    heap.hblkhd = follow_sum(heap.hblkhd, now.hblkhd);
    heap.hblks = (size_t)now.hblks;
    return heap;
}
#endif

static PyObject *heap_in_use(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    struct mallinfo2 heap = read_heap();
    return Py_BuildValue("nnn", (Py_ssize_t)heap.uordblks, (Py_ssize_t)heap.hblkhd,
                         (Py_ssize_t)heap.hblks);
}

static PyObject *trim_heap(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    malloc_trim(0);
    return NONE;
}

/* signal.signal() would also replace the flags, and any C handler that was laid over Python's. */
static PyObject *swap_signal_handler(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *install = NULL;
    PyObject *handler = NULL;
    int number = 0;
    struct sigaction before;
    if (!PyArg_ParseTuple(arguments, "OiO", &install, &number, &handler)) {
        return NULL;
    }
    if (sigaction(number, NULL, &before) != 0) {
        return PyErr_SetFromErrno(PyExc_OSError);
    }
    PyObject *previous = PyObject_CallFunction(install, "iO", number, handler);
    sigaction(number, &before, NULL);
    return previous;
}

static PyObject *pending_call;

static int run_pending_call(void *Py_UNUSED(nothing))
{
    PyObject *function = pending_call;
    pending_call = NULL;
    if (function != NULL) {
        Py_XDECREF(PyObject_CallNoArgs(function));
        Py_DECREF(function);
        PyErr_Clear();
    }
    return 0;
}

static PyObject *call_on_main_thread(PyObject *Py_UNUSED(module), PyObject *function)
{
    Py_CLEAR(pending_call);
    if (function == Py_None) {
        return NONE;
    }
    pending_call = Py_NewRef(function);
    Py_AddPendingCall(run_pending_call, NULL);
    return NONE;
}

/* The folder has a link for each thread, beside "." and "..". */
static long count_threads(void)
{
    struct stat facts;
    return stat("/proc/self/task", &facts) == 0 ? (long)facts.st_nlink - 2 : -1;
}

/* `state` is the warnings module, our filter, and a list of our live threads. The list of filters
 * is changed in place, since filterwarnings() would show every warning a second time. */
static PyObject *before_fork(PyObject *state, PyObject *Py_UNUSED(nothing))
{
    PyObject *filters = PyObject_GetAttrString(PyTuple_GetItem(state, 0), "filters");
    PyObject *filter = PyTuple_GetItem(state, 1);
    Py_ssize_t own_count = PyList_Size(PyTuple_GetItem(state, 2));
    if (filters != NULL && PyList_Check(filters)) {
        for (Py_ssize_t i = PyList_Size(filters); i > 0; i--) {
            if (PyList_GetItem(filters, i - 1) == filter) {
                PyList_SetSlice(filters, i - 1, i, NULL);
            }
        }
        if (own_count > 0 && count_threads() == 1 + own_count) {
            PyList_Insert(filters, 0, filter);
        }
    }
    Py_XDECREF(filters);
    PyErr_Clear();
    return NONE;
}

static PyObject *fork_hook(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    static PyMethodDef hook = {"before_fork", before_fork, METH_NOARGS};
    PyObject *checked = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!O!", &checked, &PyTuple_Type, &checked, &PyList_Type,
                          &checked)) {
        return NULL;
    }
    return PyCFunction_New(&hook, arguments);
}

static void leave_at_once(int status, void *Py_UNUSED(nothing))
{
    fflush(NULL);
    _exit(status);
}

static PyObject *skip_destructors_at_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    if (on_exit(leave_at_once, NULL) != 0) {
        return PyErr_NoMemory();
    }
    return NONE;
}

static PyObject *keep_for_ever(PyObject *Py_UNUSED(module), PyObject *object)
{
    Py_INCREF(object);
    return NONE;
}

bool native_add_process(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"heap_in_use", heap_in_use, METH_NOARGS, NULL},
        {"trim_heap", trim_heap, METH_NOARGS, NULL},
        {"swap_signal_handler", swap_signal_handler, METH_VARARGS, NULL},
        {"call_on_main_thread", call_on_main_thread, METH_O, NULL},
        {"fork_hook", fork_hook, METH_VARARGS, NULL},
        {"keep_for_ever", keep_for_ever, METH_O, NULL},
        {"skip_destructors_at_exit", skip_destructors_at_exit, METH_NOARGS, NULL},
        {NULL}};
    stepscope_channel_permit_reading();
    return PyModule_AddFunctions(module, functions) == 0;
}
