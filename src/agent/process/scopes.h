/* What a trainer's scopes say that it is busy with, besides training. */
#pragma once

#include "agent/process/trainer.h"

bool scope_name_is_evaluation(const trainer *source, uint32_t name);

typedef struct open_scopes {
    bool has_step;
    bool has_slow_work; /* A checkpoint, a compilation or an evaluation. */
} open_scopes;

open_scopes scopes_read_open(trainer *source);

/* How much of that time it spent in checkpoints that have ended. */
int64_t scopes_checkpoint_ns(const trainer *source, int64_t from_unix_ns, int64_t until_unix_ns);
