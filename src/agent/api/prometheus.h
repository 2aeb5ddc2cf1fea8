#pragma once

#include "wire/json_tree.h"

/* Writes the workers of a status poll in Prometheus's text format. */
void prometheus_write(const json_t *workers, buffer *out);
