/* The usual case of the hooks in a PyTorch loop. They run once a step, with cold caches, where a
 * few lines of Python cost as much as hundreds of scopes. Every other case goes to Python. */
#include "base/clock.h"
#include "native.h"

#define MEASURE_PERIOD_NS (250 * NS_PER_MS)

/* Set while nothing needs deciding: this optimizer's next step ends this one of ours. */
static struct {
    PyObject *step;
    const void *optimizer;
} routine;

static struct {
    PyObject *next_batch;
    PyObject *is_training;
    PyObject *before;
    PyObject *after;
    PyObject *after_last;
    PyObject *measure;
    long unmeasured_count;
    int64_t measure_ns;
} loader;

static PyObject *begin_routine(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *step = NULL;
    PyObject *optimizer = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O", native_scope_type, &step, &optimizer)) {
        return NULL;
    }
    PyObject *previous = routine.step;
    routine.step = Py_NewRef(step);
    routine.optimizer = optimizer;
    Py_XDECREF(previous);
    return NONE;
}

static PyObject *end_routine(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    Py_CLEAR(routine.step);
    return NONE;
}

static PyObject *after_optimizer(PyObject *otherwise, PyObject *const *values, Py_ssize_t count)
{
    if (count == 0) {
        PyErr_SetString(PyExc_TypeError, "the hook takes an optimizer");
        return NULL;
    }
    if (routine.step != NULL && values[0] == routine.optimizer) {
        return native_next_step(routine.step) ? NONE : NULL;
    }
    Py_CLEAR(routine.step);
    return PyObject_CallFunctionObjArgs(otherwise, values[0], NULL);
}

static PyObject *optimizer_hook(PyObject *Py_UNUSED(module), PyObject *otherwise)
{
    static PyMethodDef hook = {"after_optimizer", FAST_FUNCTION(after_optimizer), METH_FASTCALL};
    return PyCFunction_New(&hook, otherwise);
}

/* False with an exception set. */
static bool call(PyObject *function, bool *answer)
{
    PyObject *result = PyObject_CallNoArgs(function);
    *answer = result == Py_True;
    Py_XDECREF(result);
    return result != NULL;
}

static void note_last_batch(void)
{
    PyObject *stop[3];
    bool ignored = false;
    PyErr_Fetch(&stop[0], &stop[1], &stop[2]);
    if (call(loader.after_last, &ignored)) {
        PyErr_Restore(stop[0], stop[1], stop[2]);
        return;
    }
    for (size_t i = 0; i < 3; i++) {
        Py_XDECREF(stop[i]);
    }
}

/* Now and then, one batch stands for all since the last that did. */
static bool count_batch(PyObject *iterator, PyObject *batch)
{
    loader.unmeasured_count++;
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < loader.measure_ns) {
        return true;
    }
    long count = loader.unmeasured_count;
    loader.unmeasured_count = 0;
    loader.measure_ns = now_ns + MEASURE_PERIOD_NS;
    PyObject *result = PyObject_CallFunction(loader.measure, "OOl", iterator, batch, count);
    Py_XDECREF(result);
    return result != NULL;
}

static PyObject *next_batch(PyObject *iterator, PyObject *Py_UNUSED(nothing))
{
    bool is_usual = false;
    bool wants_after = false;
    bool is_marked = false;
    if ((routine.step != NULL && !call(loader.is_training, &is_usual)) ||
        (!is_usual && !call(loader.before, &wants_after)) || !native_mark_input_begin(&is_marked)) {
        return NULL;
    }
    stepscope_scope input;
    stepscope_scope_begin(&input, STEPSCOPE_NAME("input"), STEPSCOPE_LEVEL_CRITICAL);
    PyObject *batch = PyObject_CallFunctionObjArgs(loader.next_batch, iterator, NULL);
    stepscope_scope_end(&input);
    if (batch == NULL && PyErr_ExceptionMatches(PyExc_StopIteration)) {
        note_last_batch();
    } else if (batch != NULL &&
               ((is_marked && !native_mark_input_end()) ||
                !(wants_after ? call(loader.after, &wants_after) : count_batch(iterator, batch)))) {
        Py_CLEAR(batch);
    }
    return batch;
}

static PyObject *batch_hook(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    static PyMethodDef method = {"__next__", next_batch, METH_NOARGS};
    PyTypeObject *type = NULL;
    if (!PyArg_ParseTuple(arguments, "O!OOOOOO", &PyType_Type, &type, &loader.next_batch,
                          &loader.is_training, &loader.before, &loader.after, &loader.after_last,
                          &loader.measure)) {
        return NULL;
    }
    /* The method needs them for as long as the process lives. */
    Py_INCREF(arguments);
    return PyDescr_NewMethod(type, &method);
}

bool native_add_loop_hooks(PyObject *module)
{
    static PyMethodDef functions[] = {{"begin_routine", begin_routine, METH_VARARGS, NULL},
                                      {"end_routine", end_routine, METH_NOARGS, NULL},
                                      {"optimizer_hook", optimizer_hook, METH_O, NULL},
                                      {"batch_hook", batch_hook, METH_VARARGS, NULL},
                                      {NULL}};
    return PyModule_AddFunctions(module, functions) == 0;
}
