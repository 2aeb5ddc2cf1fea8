#include "agent/sources/sources.h"

#include "agent/sources/framework.h"
#include "agent/sources/gpu_samples.h"
#include "agent/sources/hang_stacks.h"
#include "agent/sources/host_samples.h"
#include "agent/sources/kernels.h"
#include "agent/sources/python_stacks.h"
#include "agent/sources/rings.h"

#include <stdlib.h>

/* Those that add to the XSpace come before the rings, whose source writes it. */
const source *const SOURCES[] = {&FRAMEWORK_SOURCE,  &HOST_SOURCE,          &GPU_SOURCE,
                                 &KERNELS_SOURCE,    &PYTHON_STACKS_SOURCE, &RINGS_SOURCE,
                                 &HANG_STACKS_SOURCE};
const size_t SOURCE_COUNT = ARRAY_COUNT(SOURCES);

typedef struct attached_sources {
    trainer *watched;
    void *watching[ARRAY_COUNT(SOURCES)];
} attached_sources;

bool source_applies(const source *candidate, const trainer *watched)
{
    return !candidate->needs_rings || trainer_has_rings(watched);
}

static void poll_all(void *context)
{
    attached_sources *self = context;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (self->watching[i] != NULL && SOURCES[i]->poll != NULL) {
            SOURCES[i]->poll(self->watching[i], self->watched);
        }
    }
}

static void stop_all(void *context)
{
    attached_sources *self = context;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (self->watching[i] != NULL && SOURCES[i]->stop != NULL) {
            SOURCES[i]->stop(self->watching[i]);
        }
    }
}

static void detach_all(void *context)
{
    attached_sources *self = context;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (self->watching[i] != NULL && SOURCES[i]->detach != NULL) {
            SOURCES[i]->detach(self->watching[i]);
        }
    }
    free(self);
}

static const trainer_observer OBSERVER = {
    .on_poll = poll_all, .on_exit = stop_all, .release = detach_all};

bool sources_attach(trainer *watched)
{
    attached_sources *self = calloc(1, sizeof *self);
    if (self == NULL || !trainer_observe(watched, &OBSERVER, self)) {
        return false;
    }
    self->watched = watched;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (SOURCES[i]->attach != NULL && source_applies(SOURCES[i], watched) &&
            (self->watching[i] = SOURCES[i]->attach(watched)) == NULL) {
            return false;
        }
    }
    return true;
}

void *sources_watching(const trainer *watched, const source *wanted)
{
    const attached_sources *self = trainer_context_of(watched, &OBSERVER);
    for (size_t i = 0; self != NULL && i < SOURCE_COUNT; i++) {
        if (SOURCES[i] == wanted) {
            return self->watching[i];
        }
    }
    return NULL;
}
