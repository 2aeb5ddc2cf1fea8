#pragma once

#include "capture/json_access.h"

/* Writes the workers of a status poll in Prometheus's text format. */
void prometheus_write(const json_t *workers, buffer *out);
