#include "agent/trigger/death.h"

#include <stdlib.h>

enum { CONTEXT_MS = 30000 };

typedef struct death_watch {
    trainer *trainer;
    trigger_captures *captures;
} death_watch;

static void on_failure(void *context)
{
    const death_watch *self = context;
    trainer *watched = self->trainer;
    /* Beside a trainer, with no rank and no step, it is only a launcher or a helper. */
    if (watched->has_suffix && watched->world_size == 1 && watched->history.count == 0) {
        return;
    }
    capture_request request = trigger_request(watched, TRIGGER_DEATH, CONTEXT_MS);
    request.failure = watched->failure;
    failure_describe(&request.failure, watched->name, request.reason, sizeof request.reason);
    trigger_fire(self->captures, watched, &request);
}

bool death_watch_attach(trainer *watched, trigger_captures *captures)
{
    static const trainer_observer OBSERVER = {.on_failure = on_failure, .release = free};
    death_watch *self = malloc(sizeof *self);
    if (self == NULL) {
        return false;
    }
    *self = (death_watch){watched, captures};
    return trainer_observe(watched, &OBSERVER, self);
}
