/* The few lines with which `stepscope run` ends. */
#pragma once

/* Of the run that this launch wrote to. Prints nothing if there is none, or it cannot be read.
 * Signals must be blocked, as a supervisor leaves them. */
void run_summary_print(const char *logdir);
