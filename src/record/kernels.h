/* Loads the tracer of a GPU's kernels, and gives it a ring. See ring/kernel_tracer.h. */
#pragma once

#include <stdbool.h>

/* False if CUPTI did not answer in time. Every failure is one warning. */
bool kernels_trace(bool should_trace);

/* CUDA is of no use in the child of a process that has used it, and the thread is not there. */
void kernels_forget_after_fork(void);
