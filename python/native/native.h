/* stepscope._native, the recorder as Python sees it. _native.pyi describes each function.
 * All of its state is guarded by the GIL. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdbool.h>
#include <stepscope.h>

#define FAST_FUNCTION(function) (PyCFunction)(void (*)(void))(function)

/* Not Py_RETURN_NONE: built with 3.12's headers, that is wrong for the Pythons before it. */
#define NONE Py_NewRef(Py_None)

/* Any object has a name: its str(). Returns 0 with an exception set on failure. */
stepscope_name native_name(PyObject *object);

/* Adds key=value to an open scope. False with an exception set. */
bool native_set_argument(const stepscope_scope *scope, stepscope_name key, PyObject *value);

extern PyTypeObject *native_scope_type;

/* Ends a step that a hook found, and begins the next in its place. False with an exception set. */
bool native_next_step(PyObject *scope);

/* Each may put a marker into the device's queue. False with an exception set. The end of a wait for
 * input is marked if its beginning was. */
bool native_mark_step_end(int64_t number);
bool native_mark_input_begin(bool *is_marked);
bool native_mark_input_end(void);

/* Each adds its part of the module. False with an exception set. */
bool native_add_scopes(PyObject *module);
bool native_add_pauses(PyObject *module);
bool native_add_loop_hooks(PyObject *module);
bool native_add_lookup_hooks(PyObject *module);
bool native_add_device_hooks(PyObject *module);
bool native_add_process(PyObject *module);
