/* The lines of `status` about the workers' GPUs. */
#pragma once

#include "wire/json_tree.h"

/* Appends nothing if no worker has one. */
void status_append_gpus(buffer *out, const json_t *workers);
