/* Hooks on PyTorch's methods that act when the method is looked up on an object.
 *
 * A wrapper would be read by TorchScript and traced by torch.compile. With this, the class still
 * shows its own function, and so does an object unless Python has something to do, so the usual
 * call has no frame of ours. */
#include "native.h"

#include <structmember.h>

/* Enough to tell apart the callers of a helper that is shared by training and evaluation. */
enum { SITE_FRAMES = 8 };

typedef struct lookup_hook {
    PyObject_HEAD PyObject *original;
    PyObject *otherwise;
    PyObject *quiet_sites; /* A set, or None. */
    PyObject *set_eval_frame;
    descrgetfunc bind;
    char is_paused;
} lookup_hook;

static PyTypeObject *lookup_hook_type;
static PyObject *back_name;
static PyObject *instruction_name;

/* Adds the frame's instruction to `site`, and gives its caller. NULL with an exception set. */
static PyObject *pass_frame(PyObject *frame, uint64_t *site)
{
    PyObject *instruction = PyObject_GetAttr(frame, instruction_name);
    if (instruction == NULL) {
        return NULL;
    }
    PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
    uint64_t place = (uintptr_t)code ^ (uint64_t)PyLong_AsLong(instruction) << 44;
    *site = (*site ^ *site >> 29 ^ place) * UINT64_C(0x9E3779B97F4A7C15);
    Py_DECREF(code);
    Py_DECREF(instruction);
    return PyObject_GetAttr(frame, back_name);
}

/* Numbers for the innermost frame and for the stack. 1 if either is quiet, and -1 on failure. */
static int read_sites(PyObject *quiet_sites, PyObject *sites[2])
{
    static const int DEPTHS[] = {1, SITE_FRAMES};
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    frame = Py_NewRef(frame == NULL ? Py_None : frame);
    uint64_t site = 0;
    int is_quiet = 0;
    for (int i = 0, depth = 0; i < 2 && is_quiet == 0; i++) {
        for (; depth < DEPTHS[i] && frame != NULL && frame != Py_None; depth++) {
            PyObject *caller = pass_frame(frame, &site);
            Py_DECREF(frame);
            frame = caller;
        }
        sites[i] = frame == NULL ? NULL : PyLong_FromUnsignedLongLong(site + (uint64_t)i);
        is_quiet = sites[i] == NULL ? -1 : PySet_Contains(quiet_sites, sites[i]);
    }
    Py_XDECREF(frame);
    return is_quiet;
}

/* There, torch.compile would compile any Python that we called. -1 on failure. */
static int is_in_compiled_code(PyObject *set_eval_frame)
{
    PyObject *compiler = PyObject_CallFunctionObjArgs(set_eval_frame, Py_None, NULL);
    if (compiler == NULL || compiler == Py_None) {
        Py_XDECREF(compiler);
        return compiler == NULL ? -1 : 0;
    }
    PyObject *none = PyObject_CallFunctionObjArgs(set_eval_frame, compiler, NULL);
    Py_DECREF(compiler);
    Py_XDECREF(none);
    return none == NULL ? -1 : 1;
}

static PyObject *look_up(lookup_hook *self, PyObject *object, PyObject *type)
{
    PyObject *method = self->bind(self->original, object, type);
    if (method == NULL || method == self->original || self->is_paused) {
        return method;
    }
    PyObject *sites[2] = {NULL, NULL};
    int is_plain = self->quiet_sites == Py_None ? 0 : read_sites(self->quiet_sites, sites);
    is_plain = is_plain == 0 ? is_in_compiled_code(self->set_eval_frame) : is_plain;
    PyObject *result = is_plain > 0 ? Py_NewRef(method) : NULL;
    if (is_plain == 0) {
        result = PyObject_CallFunctionObjArgs(self->otherwise, method, sites[0], sites[1], NULL);
    }
    Py_XDECREF(sites[0]);
    Py_XDECREF(sites[1]);
    Py_DECREF(method);
    return result;
}

static PyObject *new_lookup_hook(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    lookup_hook fields = {0};
    if (!PyArg_ParseTuple(arguments, "OOOO", &fields.original, &fields.otherwise,
                          &fields.quiet_sites, &fields.set_eval_frame)) {
        return NULL;
    }
    fields.bind = (descrgetfunc)PyType_GetSlot(Py_TYPE(fields.original), Py_tp_descr_get);
    if (fields.bind == NULL) {
        PyErr_SetString(PyExc_TypeError, "that is no method");
        return NULL;
    }
    lookup_hook *self = PyObject_New(lookup_hook, lookup_hook_type);
    if (self != NULL) {
        fields.ob_base = self->ob_base;
        *self = fields;
        /* A hook may be taken off its class while it runs, so both last as long as the process. */
        Py_INCREF(arguments);
        Py_INCREF((PyObject *)self);
    }
    return (PyObject *)self;
}

bool native_add_lookup_hooks(PyObject *module)
{
    static PyMemberDef members[] = {
        {"is_paused", T_BOOL, offsetof(lookup_hook, is_paused), 0, NULL}, {NULL}};
    static PyType_Slot slots[] = {{Py_tp_descr_get, look_up}, {Py_tp_members, members}, {0, NULL}};
    static PyType_Spec spec = {
        .name = "stepscope.LookupHook",
        .basicsize = sizeof(lookup_hook),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    static PyMethodDef functions[] = {{"lookup_hook", new_lookup_hook, METH_VARARGS, NULL}, {NULL}};
    back_name = PyUnicode_InternFromString("f_back");
    instruction_name = PyUnicode_InternFromString("f_lasti");
    lookup_hook_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return back_name != NULL && instruction_name != NULL && lookup_hook_type != NULL &&
           PyModule_AddType(module, lookup_hook_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
