/* The rates that a trainer last told of. */
#pragma once

#include "ring/control.h"

enum { THROUGHPUT_KINDS = 2 };

extern const char *const THROUGHPUT_KEYS[THROUGHPUT_KINDS];

typedef struct throughput {
    double rates[THROUGHPUT_KINDS]; /* 0 if unknown. */
} throughput;

void throughput_hear(throughput *self, const control_message *message);
