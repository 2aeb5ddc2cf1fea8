#include "sampler/stack_history.h"

void stack_history_make_room(stack_history *self)
{
    if (!self->newer.failed && stack_log_bytes(&self->newer) < STACK_HISTORY_LOG_BYTES) {
        return;
    }
    pthread_mutex_lock(&self->lock);
    self->dropped_count += self->older.samples.count;
    stack_log_release(&self->older);
    self->older = self->newer;
    id_map_release(&self->older.node_by_parent_and_name);
    id_map_release(&self->older.names.by_hash);
    self->newer = (stack_log){0};
    self->generation++;
    pthread_mutex_unlock(&self->lock);
}

void stack_history_copy(stack_history *self, uint64_t *cursor, uint64_t from_ticks, stack_log *out)
{
    pthread_mutex_lock(&self->lock);
    uint64_t before = self->dropped_count;
    const stack_log *logs[] = {&self->older, &self->newer};
    for (size_t i = 0; i < ARRAY_COUNT(logs); i++) {
        stack_log_append(out, logs[i], *cursor > before ? *cursor - before : 0, from_ticks);
        before += logs[i]->samples.count;
    }
    *cursor = before;
    pthread_mutex_unlock(&self->lock);
}

void stack_history_release(stack_history *self)
{
    stack_log_release(&self->older);
    stack_log_release(&self->newer);
    pthread_mutex_destroy(&self->lock);
}
