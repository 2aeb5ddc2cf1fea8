#pragma once

#include "base/error.h"

/* Starts that Python, and reads its runtime as an agent would. The error says why a job would have
 * no stacks; it is UNAVAILABLE if the Python does not start. */
stepscope_status doctor_try_stacks(const char *python, stepscope_error *error);
