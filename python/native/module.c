#include "native.h"
#include "record/python_channel.h"
#include "ring/control.h"

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    stepscope_options options = {.struct_size = sizeof options};
    const char *logdir = NULL;
    const char *program = NULL;
    if (!PyArg_ParseTuple(arguments, "syyp", &options.plugin, &logdir, &program,
                          &options.gpu_kernels)) {
        return NULL;
    }
    options.logdir = logdir[0] == '\0' ? NULL : logdir;
    options.program = program[0] == '\0' ? NULL : program;

    /* With the GIL, so that no other thread changes the environment under it. */
    stepscope_error error;
    stepscope_channel_enable();
    if (stepscope_init(&options, &error) != STEPSCOPE_OK) {
        return PyUnicode_DecodeFSDefault(error.message);
    }
    return NONE;
}

static PyObject *stop(PyObject *Py_UNUSED(module), PyObject *is_exiting)
{
    if (is_exiting == Py_True) {
        stepscope_channel_leave_for_exit();
    } else {
        stepscope_shutdown();
    }
    return NONE;
}

/* With the GIL, so that the script begins nothing new on the GPU meanwhile. */
static PyObject *trace_kernels(PyObject *Py_UNUSED(module), PyObject *should_trace)
{
    return PyBool_FromLong(stepscope_channel_trace_kernels(should_trace == Py_True));
}

static PyObject *join_group(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    stepscope_group group = {0};
    if (!PyArg_ParseTuple(arguments, "iisi", &group.rank, &group.size, &group.address,
                          &group.parent_pid)) {
        return NULL;
    }
    return PyBool_FromLong(stepscope_channel_join_group(&group));
}

static PyObject *receive(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    int timeout_ms = 0;
    if (!PyArg_ParseTuple(arguments, "i", &timeout_ms)) {
        return NULL;
    }
    char *bytes = PyMem_Malloc(CONTROL_MAX_BYTES);
    if (bytes == NULL) {
        return PyErr_NoMemory();
    }
    PyThreadState *thread = PyEval_SaveThread();
    long size = stepscope_channel_receive(bytes, CONTROL_MAX_BYTES, timeout_ms);
    PyEval_RestoreThread(thread);
    PyObject *message = size < 0 ? NONE : PyBytes_FromStringAndSize(bytes, size);
    PyMem_Free(bytes);
    return message;
}

static PyObject *send_message(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    const char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "y#", &bytes, &size)) {
        return NULL;
    }
    return PyBool_FromLong(stepscope_channel_send(bytes, (size_t)size) == 0);
}

static PyObject *counter(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count)
{
    if (count != 2) {
        PyErr_SetString(PyExc_TypeError, "counter() takes a name and a value");
        return NULL;
    }
    double value = PyFloat_AsDouble(values[1]);
    stepscope_name name = value == -1 && PyErr_Occurred() ? 0 : native_name(values[0]);
    if (name == 0) {
        return NULL;
    }
    stepscope_counter(name, value);
    return NONE;
}

static PyObject *instant(PyObject *Py_UNUSED(module), PyObject *text)
{
    stepscope_name name = native_name(text);
    if (name == 0) {
        return NULL;
    }
    stepscope_instant(name);
    return NONE;
}

static PyMethodDef FUNCTIONS[] = {
    {"start", start, METH_VARARGS, NULL},
    {"stop", stop, METH_O, NULL},
    {"trace_kernels", trace_kernels, METH_O, NULL},
    {"join_group", join_group, METH_VARARGS, NULL},
    {"receive", receive, METH_VARARGS, NULL},
    {"send", send_message, METH_VARARGS, NULL},
    {"counter", FAST_FUNCTION(counter), METH_FASTCALL,
     "counter($module, name, value, /)\n--\n\nRecords a value that changes over time."},
    {"instant", instant, METH_O, "instant($module, name, /)\n--\n\nRecords a moment."},
    {NULL},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "stepscope._native",
                                     .m_size = -1, .m_methods = FUNCTIONS};
    PyObject *module = PyModule_Create(&definition);
    if (module != NULL && (!native_add_scopes(module) || !native_add_pauses(module) ||
                           !native_add_loop_hooks(module) || !native_add_process(module) ||
                           !native_add_lookup_hooks(module) || !native_add_device_hooks(module) ||
                           PyModule_AddStringConstant(module, "VERSION", STEPSCOPE_VERSION) != 0)) {
        Py_CLEAR(module);
    }
    return module;
}
