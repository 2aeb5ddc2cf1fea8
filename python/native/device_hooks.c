/* Decides which steps and waits for input get a marker in the device's queue.
 *
 * A marker costs tens of microseconds, so it has a price in time, which the hook names: a few
 * hundred times its cost. Time that passes pays for it, and some can be saved up, for a host that
 * queues many steps at once and then waits. The usual short step costs one read of the clock. */
#include "base/array.h"
#include "base/clock.h"
#include "native.h"
#include "record/python_channel.h"
#include "ring/layout.h"

#define MOST_SAVED_NS (2 * NS_PER_SECOND)

/* Steps this short spend most of the budget on their scopes, so their markers are dearer. A dearer
 * price must still pass within a slow step, which then has its own. */
#define QUICK_STEP_NS (10 * NS_PER_MS)
enum { QUICK_PRICE_FACTOR = 4 };

static struct {
    PyObject *hook;
    PyObject *set_eval_frame;
    int64_t due_ns;
    int64_t counted_since_ns;
    int64_t step_count;
    bool are_steps_quick;
    unsigned long thread; /* That ended the latest step, if it was marked; else 0. */
    bool has_marked_input;
    bool is_busy;
} markers;

/* torch.compile would trace the hook, if a compiled function led to it. */
static PyObject *call_uncompiled(PyObject *hook, marker_kind kind, int64_t number)
{
    PyObject *set_eval_frame = markers.set_eval_frame;
    PyObject *compiler =
        set_eval_frame == NULL ? NONE : PyObject_CallFunctionObjArgs(set_eval_frame, Py_None, NULL);
    if (compiler == NULL) {
        return NULL;
    }
    PyObject *result = PyObject_CallFunction(hook, "iL", (int)kind, (long long)number);
    if (compiler != Py_None) {
        PyObject *raised[3];
        PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
        Py_XDECREF(PyObject_CallFunctionObjArgs(set_eval_frame, compiler, NULL));
        PyErr_Restore(raised[0], raised[1], raised[2]);
    }
    Py_DECREF(compiler);
    return result;
}

static bool mark(marker_kind kind, int64_t number)
{
    if (markers.hook == NULL || markers.is_busy) {
        return true;
    }
    PyObject *hook = Py_NewRef(markers.hook);
    markers.is_busy = true;
    PyObject *price = call_uncompiled(hook, kind, number);
    markers.is_busy = false;
    Py_DECREF(hook);
    long long price_ns = price == NULL ? 0 : PyLong_AsLongLong(price);
    Py_XDECREF(price);
    price_ns *= markers.are_steps_quick ? QUICK_PRICE_FACTOR : 1;
    markers.due_ns = MAX_OF(markers.due_ns, clock_monotonic_ns() - MOST_SAVED_NS) + price_ns;
    return PyErr_Occurred() == NULL;
}

bool native_mark_step_end(int64_t number)
{
    markers.thread = 0;
    markers.step_count++;
    int64_t now_ns = markers.hook == NULL ? 0 : clock_monotonic_ns();
    if (markers.hook == NULL || now_ns < markers.due_ns) {
        return true;
    }
    int64_t counted_ns = now_ns - markers.counted_since_ns;
    if (counted_ns > MOST_SAVED_NS) {
        markers.are_steps_quick = counted_ns / markers.step_count < QUICK_STEP_NS;
        markers.counted_since_ns = now_ns;
        markers.step_count = 0;
    }
    markers.thread = PyThread_get_thread_ident();
    markers.has_marked_input = false;
    return mark(MARKER_STEP_END, number);
}

bool native_mark_input_begin(bool *is_marked)
{
    *is_marked = markers.thread != 0 && markers.thread == PyThread_get_thread_ident() &&
                 (!markers.has_marked_input || clock_monotonic_ns() >= markers.due_ns);
    markers.has_marked_input |= *is_marked;
    return !*is_marked || mark(MARKER_INPUT_BEGIN, 0);
}

bool native_mark_input_end(void)
{
    return mark(MARKER_INPUT_END, 0);
}

static PyObject *mark_step_end(PyObject *Py_UNUSED(module), PyObject *value)
{
    long long number = PyLong_AsLongLong(value);
    return PyErr_Occurred() == NULL && native_mark_step_end(number) ? NONE : NULL;
}

static PyObject *set_marker_hook(PyObject *Py_UNUSED(module), PyObject *hook)
{
    PyObject *previous = markers.hook;
    markers.hook = hook == Py_None ? NULL : Py_NewRef(hook);
    markers.due_ns = 0;
    Py_XDECREF(previous);
    return NONE;
}

static PyObject *keep_markers_uncompiled(PyObject *Py_UNUSED(module), PyObject *set_eval_frame)
{
    if (markers.set_eval_frame == NULL) {
        markers.set_eval_frame = Py_NewRef(set_eval_frame);
    }
    return NONE;
}

static PyObject *ticks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromUnsignedLongLong(stepscope_channel_ticks());
}

static PyObject *record_marker(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int kind = 0;
    unsigned long long put_ticks = 0;
    long long delay_ns = 0;
    if (!PyArg_ParseTuple(arguments, "iKL", &kind, &put_ticks, &delay_ns)) {
        return NULL;
    }
    stepscope_channel_record_marker(kind, put_ticks, (uint64_t)MAX_OF(delay_ns, 0));
    return NONE;
}

bool native_add_device_hooks(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"set_marker_hook", set_marker_hook, METH_O, NULL},
        {"keep_markers_uncompiled", keep_markers_uncompiled, METH_O, NULL},
        {"mark_step_end", mark_step_end, METH_O, NULL},
        {"ticks", ticks, METH_NOARGS, NULL},
        {"record_marker", record_marker, METH_VARARGS, NULL},
        {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
