/* Inflates a source a piece at a time, so that one thread can read what another has inflated. */
#pragma once

#include "model/host_builder.h"
#include "wire/gzip.h"

typedef struct inflation {
    source *file;
    source packed;
    gzip_reader *in; /* NULL once it has ended. */
    ARRAY_OF(char) out;
    uint64_t limit;
    load_progress *progress;
    stepscope_error fault; /* Why it ended early. */
} inflation;

/* The most bytes that a file of this size may inflate to. */
uint64_t inflation_limit(size_t compressed_size);

/* If `file` is gzipped, its bytes become the first piece. Otherwise the inflation has ended. */
void inflation_begin(inflation *self, source *file, uint64_t limit, load_progress *progress);

static inline bool inflation_has_ended(const inflation *self)
{
    return self->in == NULL;
}

/* Whether inflation_prepare() would leave the source's bytes where they are. */
bool inflation_has_room(const inflation *self);

/* Shows the source all that is inflated, and makes room for the next piece. */
void inflation_prepare(inflation *self);

/* Inflates that piece. Other threads may use the source meanwhile. */
void inflation_advance(inflation *self);

/* Shows the source all that can be inflated. */
void inflation_complete(inflation *self);

/* Completes it and releases it. If only the start of the data could be had, the result is OK and
 * `damage` has the reason. */
stepscope_status inflation_end(inflation *self, stepscope_error *damage, stepscope_error *error);
