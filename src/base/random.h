#pragma once

#include "base/clock.h"

#include <sys/random.h>

/* For a name that must differ from other processes'. Not for a secret. */
static inline uint64_t random_unique_number(void)
{
    uint64_t number = 0;
    return getrandom(&number, sizeof number, 0) < 0 ? (uint64_t)clock_unix_ns() : number;
}
