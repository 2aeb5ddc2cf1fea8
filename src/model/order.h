/* Sorting that leaves the items where they are. */
#pragma once

#include "model/storage.h"

#include <stdbool.h>
#include <stdint.h>

typedef bool (*order_before)(const void *context, uint32_t left, uint32_t right);

/* The numbers below `count` in stable order, for storage_free(); NULL without memory.
 * Takes linear time on input that is nearly in order. */
uint32_t *order_by(size_t count, order_before before, const void *context);
