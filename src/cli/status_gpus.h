/* The lines of `status` about the workers' GPUs, and what they get through. */
#pragma once

#include "wire/json_tree.h"

/* Appends nothing if no worker has either. */
void status_append_gpus(buffer *out, const json_t *workers);
