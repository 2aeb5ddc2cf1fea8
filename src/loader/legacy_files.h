/* The per-tool files of old profilers, and XLA programs that were saved by themselves. */
#pragma once

#include "loader/host_plan.h"

/* Adds those that no XSpace makes needless. One that cannot be read is a warning, and also goes
 * to `failure` unless that has an error already. */
void legacy_files_load(const logdir_capture *capture, profile *out, stepscope_error *failure);
