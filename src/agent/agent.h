/* The agent: one process for each node, which owns the ports, reads the rings and writes files, so
 * that the trainers need not.
 *
 * Its folders are layers, each of which owns its state and knows only those below: core, process,
 * sources, capture, job, trigger, journal, api. This file wires them together. */
#pragma once

#include "base/error.h"

/* Serves the control socket `listener` until the last trainer has left and all work is done. */
stepscope_status agent_run(int listener, stepscope_error *error);
