#include "agent/process/trainer_list.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DEPARTED_KEPT_NS (10 * NS_PER_SECOND)

enum { MAX_WORLD_SIZE = 1 << 24 };

void trainer_list_init(trainer_list *self, agent_core *core)
{
    self->core = core;
    TAILQ_INIT(&self->items);
}

void trainer_list_release(trainer_list *self)
{
    for (trainer *each = NULL; (each = TAILQ_FIRST(&self->items)) != NULL;) {
        TAILQ_REMOVE(&self->items, each, siblings);
        trainer_release(each);
    }
}

static trainer *find_other(const trainer_list *self, const trainer *besides, const char *name)
{
    FOR_EACH_TRAINER (each, self) {
        if (each != besides && each->state == TRAINER_RUNNING && strcmp(each->name, name) == 0) {
            return each;
        }
    }
    return NULL;
}

static void give_suffix(const trainer_list *self, trainer *named, const char *stem)
{
    named->has_suffix = true;
    int suffix = 2;
    do {
        snprintf(named->name, sizeof named->name, "%.80s-%d", stem, suffix++);
    } while (find_other(self, named, named->name) != NULL);
}

static void give_name(const trainer_list *self, trainer *named, const char *name, int world_size)
{
    named->world_size = world_size;
    named->has_suffix = named->is_displaced = false;
    text_copy(named->name, sizeof named->name, span_of(name));
    trainer *holder = find_other(self, named, name);
    if (holder != NULL && holder->world_size == 1 && world_size > 1) {
        holder->is_displaced = true;
        give_suffix(self, holder, name);
    } else if (holder != NULL) {
        give_suffix(self, named, name);
    }
}

/* A group that is smaller than the launcher's world is only a part of the job. */
static bool name_by_group(const trainer_list *self, trainer *named, const control_message *message,
                          int launcher_world_size)
{
    int64_t rank = control_get_int(message, "rank", 0);
    int64_t size = control_get_int(message, "world", 0);
    if (size < MAX_OF(launcher_world_size, 2) || size > MAX_WORLD_SIZE || rank < 0 ||
        rank >= size) {
        return false;
    }
    char name[CLUSTER_NAME_CAPACITY];
    snprintf(name, sizeof name, "worker%" PRId64, rank);
    give_name(self, named, name, (int)size);
    return true;
}

typedef struct naming {
    trainer_list *list;
    trainer *named;
    int launcher_world_size;
} naming;

static void on_message(void *context, const control_message *message)
{
    naming *self = context;
    if (control_is(message, "rank")) {
        name_by_group(self->list, self->named, message, self->launcher_world_size);
    }
}

/* The hello's rank variables are laid over our own environment, which was the first trainer's. */
static stepscope_status read_place(const control_message *hello, cluster *out,
                                   stepscope_error *error)
{
    ARRAY_OF(const char *) variables = {0};
    bool has_room = true;
    for (const char *field = NULL; (field = control_next(hello, field)) != NULL;) {
        has_room &= array_push(&variables, field);
    }
    for (char **variable = environ; *variable != NULL; variable++) {
        has_room &= array_push(&variables, *variable);
    }
    stepscope_status status = has_room && array_push(&variables, NULL)
                                  ? cluster_read(variables.items, out, error)
                                  : error_no_memory(error);
    free(variables.items);
    return status;
}

static stepscope_status add_at(trainer_list *self, trainer *arrival, const control_message *hello,
                               const cluster *place, stepscope_error *error)
{
    static const trainer_observer OBSERVER = {.on_message = on_message, .release = free};
    naming *context = malloc(sizeof *context);
    if (context == NULL) {
        return error_no_memory(error);
    }
    *context = (naming){self, arrival, place->world_size};
    if (!trainer_observe(arrival, &OBSERVER, context)) {
        return error_no_memory(error);
    }
    if (!name_by_group(self, arrival, hello, place->world_size)) {
        give_name(self, arrival, place->worker, place->world_size);
    }
    TAILQ_INSERT_TAIL(&self->items, arrival, siblings);
    trainer_retain(arrival);
    return STEPSCOPE_OK;
}

stepscope_status trainer_list_add(trainer_list *self, trainer *arrival,
                                  const control_message *hello, stepscope_error *error)
{
    cluster place = {0};
    stepscope_status status = read_place(hello, &place, error);
    status = status == STEPSCOPE_OK ? add_at(self, arrival, hello, &place, error) : status;
    cluster_release(&place);
    return status;
}

bool trainer_list_poll(trainer_list *self)
{
    bool is_any_left = false;
    int64_t now_ns = clock_monotonic_ns();
    for (trainer *each = TAILQ_FIRST(&self->items), *next = NULL; each != NULL; each = next) {
        next = TAILQ_NEXT(each, siblings);
        trainer_poll(each);
        if (each->state <= TRAINER_EXITING) {
            is_any_left = true;
        } else if (now_ns - each->departed_ns > DEPARTED_KEPT_NS && each->references == 1) {
            TAILQ_REMOVE(&self->items, each, siblings);
            trainer_release(each);
        }
    }
    return is_any_left;
}

void trainer_list_note_resumed(trainer_list *self)
{
    FOR_EACH_TRAINER (each, self) {
        each->resumed_ticks = ticks_read(each->clock.source);
    }
}

trainer *trainer_list_find_running(const trainer_list *self, int pid)
{
    FOR_EACH_TRAINER (each, self) {
        if (each->state == TRAINER_RUNNING && (pid == 0 || each->pid == pid)) {
            return each;
        }
    }
    return NULL;
}

int trainer_list_world_size(const trainer_list *self)
{
    int size = self->core->place.world_size;
    FOR_EACH_TRAINER (each, self) {
        size = trainer_is_superseded(each) ? size : MAX_OF(size, each->world_size);
    }
    return size;
}

bool trainer_is_launcher(const trainer *candidate)
{
    return candidate->is_displaced && candidate->history.count == 0;
}

bool trainer_is_superseded(const trainer *candidate)
{
    const trainer *later = candidate->state == TRAINER_RUNNING ? NULL : candidate;
    while (later != NULL && (later == candidate || strcmp(later->name, candidate->name) != 0)) {
        later = TAILQ_NEXT(later, siblings);
    }
    return later != NULL;
}
