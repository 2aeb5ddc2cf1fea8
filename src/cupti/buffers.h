/* The memory that CUPTI fills. It asks for some and returns it on any thread, the program's too, so
 * those two calls do next to nothing. The others are for the tracer's thread. */
#pragma once

#include "cupti/cupti_api.h"

#include <stdbool.h>

cupti_buffer_request buffers_lend;
cupti_buffer_return buffers_take_back;

typedef struct filled_buffer {
    uint8_t *bytes;
    size_t used;
    int64_t empty_until_ns; /* All its work was launched after this. */
} filled_buffer;

/* Calls `read` for each that has come back, oldest first. */
void buffers_read(void (*read)(void *context, const filled_buffer *filled), void *context);

/* All work that was launched before this time has been read, or else `now_ns`. */
int64_t buffers_read_until(int64_t now_ns);

/* Whether CUPTI was refused one since the last call, and so has dropped records. */
bool buffers_ran_out(void);

/* While closed, none is lent. Those that are out then may go to another profiler, which may free
 * them, so they are never touched again. */
void buffers_set_open(bool is_open);
