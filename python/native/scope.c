/* Scopes and steps. Trace is a function rather than a class because the stable ABI gives only
 * functions their keyword arguments without a dict, which would be half of a scope's cost. */
#include "native.h"

typedef struct scope_object {
    PyObject_HEAD stepscope_scope scope;
    PyObject *step_name;   /* Only while a step that the script marked is open. */
    stepscope_name series; /* Only of a step that a hook found. */
    int64_t number;
} scope_object;

PyTypeObject *native_scope_type;
static stepscope_name step_num_key;
static stepscope_name root_key;

static struct {
    PyObject *listener;
    long open_count;
    const scope_object *latest; /* NULL once it has ended. */
    stepscope_name latest_name;
    int64_t latest_number;
    int64_t told_number;
} steps;

static scope_object *scope_new(void)
{
    scope_object *self = PyObject_New(scope_object, native_scope_type);
    if (self != NULL) {
        self->scope.start = 0;
        self->step_name = NULL;
        self->series = 0;
        self->number = 0;
    }
    return self;
}

static bool tell_listener(PyObject *name, PyObject *begins)
{
    if (steps.listener == NULL) {
        return true;
    }
    PyObject *listener = Py_NewRef(steps.listener);
    PyObject *result = PyObject_CallFunctionObjArgs(listener, name, begins, NULL);
    Py_DECREF(listener);
    Py_XDECREF(result);
    return result != NULL;
}

/* Returns the step's name, which the caller then owns, or NULL if it is no open step. */
static PyObject *leave_steps(scope_object *self)
{
    PyObject *name = self->step_name;
    if (name != NULL) {
        self->step_name = NULL;
        steps.open_count--;
        steps.latest = steps.latest == self ? NULL : steps.latest;
    }
    return name;
}

static bool begin_step(scope_object *self, PyObject *text, stepscope_name name, int64_t number)
{
    /* A script may mark one step twice, for us and for its framework. */
    if (steps.latest != NULL && steps.latest_name == name && steps.latest_number == number) {
        return true;
    }
    steps.told_number = number;
    if (!tell_listener(text, Py_True)) {
        return false;
    }
    self->step_name = Py_NewRef(text);
    self->number = number;
    steps.open_count++;
    steps.latest = self;
    steps.latest_name = name;
    steps.latest_number = number;
    stepscope_step_begin(&self->scope, name, number);
    return true;
}

/* False for what is not a whole number, with no exception left set. */
static bool read_step_number(PyObject *value, int64_t *out)
{
    *out = PyLong_AsLongLong(value);
    if (*out == -1 && PyErr_Occurred()) {
        PyErr_Clear();
        return false;
    }
    return true;
}

static bool set_arguments(scope_object *self, PyObject *const *values, PyObject *keys, bool is_step)
{
    for (Py_ssize_t i = 0, count = keys == NULL ? 0 : Py_SIZE(keys); i < count; i++) {
        stepscope_name key = native_name(PyTuple_GetItem(keys, i));
        bool is_implied = is_step && (key == step_num_key || key == root_key);
        if (key == 0 || (!is_implied && !native_set_argument(&self->scope, key, values[i]))) {
            return false;
        }
    }
    return true;
}

/* `number` is NULL for a plain scope. */
static PyObject *open_scope(PyObject *text, const int64_t *number, PyObject *const *values,
                            PyObject *keys)
{
    stepscope_name name = native_name(text);
    scope_object *self = name == 0 ? NULL : scope_new();
    if (self == NULL) {
        return NULL;
    }
    if (number == NULL) {
        stepscope_scope_begin(&self->scope, name, STEPSCOPE_LEVEL_CRITICAL);
    }
    if ((number != NULL && !begin_step(self, text, name, *number)) ||
        !set_arguments(self, values, keys, number != NULL)) {
        Py_DECREF(self);
        return NULL;
    }
    return (PyObject *)self;
}

static PyObject *trace_by_keyword(PyObject *module, PyObject *const *values, PyObject *keys);

static PyObject *trace(PyObject *module, PyObject *const *values, Py_ssize_t count, PyObject *keys)
{
    if (count != 1) {
        return trace_by_keyword(module, values, count == 0 ? keys : NULL);
    }
    int64_t number = 0;
    bool is_step = false;
    Py_ssize_t key_count = keys == NULL ? 0 : Py_SIZE(keys);
    Py_ssize_t implied_count = 0;
    for (Py_ssize_t i = 0; i < key_count; i++) {
        stepscope_name key = native_name(PyTuple_GetItem(keys, i));
        if (key == 0) {
            return NULL;
        }
        is_step = key == step_num_key ? read_step_number(values[1 + i], &number) : is_step;
        implied_count += key == step_num_key || key == root_key;
    }
    bool has_arguments = !is_step || implied_count < key_count;
    return open_scope(values[0], is_step ? &number : NULL, values + 1, has_arguments ? keys : NULL);
}

/* Trace(name="x", ...), which is rare, is called again with the name first. */
static PyObject *trace_by_keyword(PyObject *module, PyObject *const *values, PyObject *keys)
{
    PyObject *name = NULL;
    PyObject *others = PyDict_New();
    bool copied = others != NULL;
    for (Py_ssize_t i = 0; copied && keys != NULL && i < Py_SIZE(keys); i++) {
        PyObject *key = PyTuple_GetItem(keys, i);
        if (PyUnicode_CompareWithASCIIString(key, "name") == 0) {
            name = values[i];
        } else {
            copied = PyDict_SetItem(others, key, values[i]) == 0;
        }
    }
    if (copied && name == NULL) {
        PyErr_SetString(PyExc_TypeError, "Trace() takes a name, and then only keyword arguments");
    }
    PyObject *positional = copied && name != NULL ? PyTuple_Pack(1, name) : NULL;
    PyObject *function = positional ? PyObject_GetAttrString(module, "Trace") : NULL;
    PyObject *result = function ? PyObject_Call(function, positional, others) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(positional);
    Py_XDECREF(others);
    return result;
}

static bool read_name_and_number(PyObject *const *values, Py_ssize_t count, int64_t *number)
{
    if (count != 2 || !read_step_number(values[1], number)) {
        PyErr_SetString(PyExc_TypeError, "step() takes a name and a whole number");
        return false;
    }
    return true;
}

static PyObject *step(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count,
                      PyObject *keys)
{
    int64_t number = 0;
    return read_name_and_number(values, count, &number)
               ? open_scope(values[0], &number, values + 2, keys)
               : NULL;
}

static PyObject *hook_step(PyObject *Py_UNUSED(module), PyObject *const *values, Py_ssize_t count)
{
    int64_t number = 0;
    stepscope_name name = read_name_and_number(values, count, &number) ? native_name(values[0]) : 0;
    scope_object *self = name == 0 ? NULL : scope_new();
    if (self != NULL) {
        self->series = name;
        self->number = number;
        stepscope_step_begin(&self->scope, name, number);
    }
    return (PyObject *)self;
}

bool native_next_step(PyObject *scope)
{
    scope_object *self = (scope_object *)scope;
    stepscope_scope_end(&self->scope);
    stepscope_step_begin(&self->scope, self->series, ++self->number);
    return native_mark_step_end(self->number - 1);
}

static bool check_step(PyObject *value)
{
    bool is_step = Py_IS_TYPE(value, native_scope_type);
    if (!is_step) {
        PyErr_SetString(PyExc_TypeError, "that is no step");
    }
    return is_step;
}

static PyObject *next_hook_step(PyObject *Py_UNUSED(module), PyObject *value)
{
    return check_step(value) && native_next_step(value) ? NONE : NULL;
}

static PyObject *number_of(PyObject *Py_UNUSED(module), PyObject *value)
{
    return check_step(value) ? PyLong_FromLongLong(((scope_object *)value)->number) : NULL;
}

static PyObject *listen_to_steps(PyObject *Py_UNUSED(module), PyObject *listener)
{
    PyObject *previous = steps.listener;
    steps.listener = listener == Py_None ? NULL : Py_NewRef(listener);
    Py_XDECREF(previous);
    return NONE;
}

static PyObject *marked_number(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyLong_FromLongLong(steps.told_number);
}

static PyObject *in_marked_step(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(steps.open_count > 0);
}

static PyObject *scope_enter(PyObject *self, PyObject *const *Py_UNUSED(values),
                             Py_ssize_t Py_UNUSED(count))
{
    return Py_NewRef(self);
}

static PyObject *scope_end(scope_object *self, PyObject *const *values, Py_ssize_t count)
{
    stepscope_scope_end(&self->scope);
    PyObject *name = leave_steps(self);
    bool has_failed = count > 0 && values[0] != Py_None;
    bool told = name == NULL || ((has_failed || native_mark_step_end(self->number)) &&
                                 tell_listener(name, Py_False));
    Py_XDECREF(name);
    return told ? NONE : NULL;
}

static void forget(scope_object *self)
{
    if (self->scope.start != 0) {
        stepscope_scope_cancel(&self->scope);
    }
    Py_XDECREF(leave_steps(self));
}

static PyObject *scope_cancel(scope_object *self, PyObject *Py_UNUSED(nothing))
{
    forget(self);
    return NONE;
}

static PyObject *scope_set_metadata(scope_object *self, PyObject *const *values, Py_ssize_t count,
                                    PyObject *keys)
{
    if (count != 0) {
        PyErr_SetString(PyExc_TypeError, "set_metadata() takes only keyword arguments");
        return NULL;
    }
    return set_arguments(self, values, keys, false) ? NONE : NULL;
}

static void scope_free(scope_object *self)
{
    forget(self);
    PyObject_Free(self);
    Py_DECREF(native_scope_type);
}

static PyMethodDef SCOPE_METHODS[] = {
    {"__enter__", FAST_FUNCTION(scope_enter), METH_FASTCALL, NULL},
    {"__exit__", FAST_FUNCTION(scope_end), METH_FASTCALL, NULL},
    {"end", FAST_FUNCTION(scope_end), METH_FASTCALL, "Ends the scope, where `with` does not fit."},
    {"cancel", FAST_FUNCTION(scope_cancel), METH_NOARGS, "Closes the scope without recording it."},
    {"set_metadata", FAST_FUNCTION(scope_set_metadata), METH_FASTCALL | METH_KEYWORDS,
     "set_metadata($self, /, **arguments)\n--\n\nAdds arguments to the open scope."},
    {NULL},
};

static PyMethodDef FUNCTIONS[] = {
    {"Trace", FAST_FUNCTION(trace), METH_FASTCALL | METH_KEYWORDS,
     "Trace($module, /, name, **arguments)\n--\n\n"
     "Opens a scope for a `with` block. With a whole `step_num`, it is a step."},
    {"step", FAST_FUNCTION(step), METH_FASTCALL | METH_KEYWORDS,
     "step($module, name, number, /, **arguments)\n--\n\n"
     "Opens a step for a `with` block. Each name is a series of its own."},
    {"hook_step", FAST_FUNCTION(hook_step), METH_FASTCALL, NULL},
    {"next_hook_step", next_hook_step, METH_O, NULL},
    {"number_of", number_of, METH_O, NULL},
    {"marked_number", marked_number, METH_NOARGS, NULL},
    {"listen_to_steps", listen_to_steps, METH_O, NULL},
    {"in_marked_step", in_marked_step, METH_NOARGS, NULL},
    {NULL},
};

bool native_add_scopes(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_doc, "An open scope or step."},
        {Py_tp_dealloc, scope_free},
        {Py_tp_methods, SCOPE_METHODS},
        {0, NULL},
    };
    static PyType_Spec spec = {
        .name = "stepscope.Scope",
        .basicsize = sizeof(scope_object),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    step_num_key = stepscope_intern("step_num");
    root_key = stepscope_intern("_r");
    native_scope_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return native_scope_type != NULL && PyModule_AddType(module, native_scope_type) == 0 &&
           PyModule_AddFunctions(module, FUNCTIONS) == 0;
}
