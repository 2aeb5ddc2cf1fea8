#include "agent/sources/stack_xspace.h"

#include "formats/xspace_writer.h"

#include <stdlib.h>

/* A sample stands for the time until the next, unless that is this much overdue. */
#define LONGEST_DELAY_PS 1e11

/* A sample as it lies in the window. */
typedef struct placed_sample {
    uint64_t start_ps;
    uint64_t end_ps;
    uint32_t node;
    uint16_t shared_depth; /* Of the frames that go on from the sample before. */
    uint8_t state;
} placed_sample;

typedef struct stack_writer {
    const stack_log *log;
    const timescale *scale;
    spool *spool;
    uint64_t first_state_id;
    uint64_t name_id_base;
    bool *is_name_used;
    ARRAY_OF(placed_sample) placed;
} stack_writer;

static int by_thread_and_time(const void *left, const void *right)
{
    const stack_sample *a = left;
    const stack_sample *b = right;
    return a->thread != b->thread ? (a->thread > b->thread) - (a->thread < b->thread)
                                  : (a->ticks > b->ticks) - (a->ticks < b->ticks);
}

void window_stacks_order(window_stacks *self)
{
    if (self->log.samples.count > 1) {
        qsort(self->log.samples.items, self->log.samples.count, sizeof(stack_sample),
              by_thread_and_time);
    }
}

void window_stacks_name_thread(const window_stacks *self, const stack_sample *sample, buffer *out)
{
    bool is_child = sample->pid != self->pid;
    if (is_child) {
        buffer_printf(out, STACKS_CHILD "%d", sample->pid);
    }
    if (sample->thread != sample->pid) {
        buffer_printf(out, "%sthread %d", is_child ? " " : "", sample->thread);
    } else if (!is_child) {
        buffer_append_text(out, STACKS_MAIN_THREAD);
    }
}

/* A caller's node comes before its callees'. */
static uint16_t count_shared_frames(const stack_log *log, uint32_t left, uint32_t right)
{
    while (left != right && left != NO_INDEX && right != NO_INDEX) {
        uint32_t *later = left > right ? &left : &right;
        *later = log->nodes.items[*later].parent;
    }
    uint32_t nodes[WALK_MAX_DEPTH];
    return left == right ? (uint16_t)stack_log_list_nodes(log, left, nodes) : 0;
}

static void place_samples(stack_writer *self, const stack_sample *samples, size_t count)
{
    const timescale *scale = self->scale;
    self->placed.count = 0;
    if (!array_reserve(&self->placed, count) || self->placed.items == NULL) {
        self->spool->tail.failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const stack_sample *sample = &samples[i];
        double longest_ps = 1.5e9 * sample->interval_ms + LONGEST_DELAY_PS;
        uint64_t end = sample->ticks + (uint64_t)(longest_ps / scale->ps_per_tick);
        end = MIN_OF(i + 1 < count ? MIN_OF(samples[i + 1].ticks, end) : end, scale->end);
        uint64_t start = MAX_OF(sample->ticks, scale->start);
        if (start >= end) {
            continue;
        }
        placed_sample placed = {offset_ps(scale, start), offset_ps(scale, end), sample->node, 0,
                                sample->state};
        const placed_sample *before =
            self->placed.count == 0 ? NULL : &self->placed.items[self->placed.count - 1];
        if (before != NULL && before->end_ps == placed.start_ps) {
            placed.shared_depth = count_shared_frames(self->log, before->node, placed.node);
        }
        self->placed.items[self->placed.count++] = placed;
    }
}

static void write_event(buffer *out, uint64_t id, uint64_t start_ps, uint64_t end_ps)
{
    proto_end(out, xspace_begin_event(out, id, start_ps, end_ps));
}

/* The frames that begin with this sample, and then the sample. */
static void write_sample(stack_writer *self, size_t index)
{
    const placed_sample *placed = self->placed.items;
    uint32_t nodes[WALK_MAX_DEPTH];
    size_t count = stack_log_list_nodes(self->log, placed[index].node, nodes);
    for (size_t depth = placed[index].shared_depth; depth < count; depth++) {
        size_t last = index;
        while (last + 1 < self->placed.count && placed[last + 1].shared_depth > depth) {
            last++;
        }
        name_id name = self->log->nodes.items[nodes[depth]].name;
        self->is_name_used[name] = true;
        write_event(&self->spool->tail, self->name_id_base + name, placed[index].start_ps,
                    placed[last].end_ps);
    }
    write_event(&self->spool->tail, self->first_state_id + placed[index].state,
                placed[index].start_ps, placed[index].end_ps);
}

static void write_thread(stack_writer *self, const window_stacks *stacks,
                         const stack_sample *samples, size_t count)
{
    place_samples(self, samples, count);
    if (self->placed.count == 0) {
        return;
    }
    buffer *out = &self->spool->tail;
    buffer name = {0};
    window_stacks_name_thread(stacks, samples, &name);
    buffer_append_text(&name, STACKS_TRACK);
    uint64_t line = spool_begin(self->spool, XPLANE_LINES);
    proto_write_varint(out, XLINE_ID, STACKS_LINE_ID_BASE + (uint64_t)samples->thread);
    proto_write_string(out, XLINE_NAME, buffer_span(&name));
    buffer_release(&name);
    for (size_t i = 0; i < self->placed.count; i++) {
        write_sample(self, i);
        spool_flush(self->spool);
    }
    spool_end(self->spool, line);
}

static void write_names(const stack_writer *self)
{
    buffer *out = &self->spool->tail;
    for (thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
        xspace_write_metadata(out, XPLANE_EVENT_METADATA, self->first_state_id + state,
                              span_of(thread_state_name(state)));
    }
    for (name_id name = 1; name < names_count(&self->log->names); name++) {
        if (self->is_name_used[name]) {
            xspace_write_metadata(out, XPLANE_EVENT_METADATA, self->name_id_base + name,
                                  names_get(&self->log->names, name));
        }
    }
}

static void write_fact(buffer *out, uint64_t id, const char *key, const char *value)
{
    xspace_write_metadata(out, XPLANE_STAT_METADATA, id, span_of(key));
    xspace_write_text_stat(out, XPLANE_STATS, id, span_of(value));
}

void stack_xspace_write(const window_stacks *stacks, const timescale *scale, uint64_t last_id,
                        spool *out)
{
    const stack_log *log = &stacks->log;
    if (stacks->facts.has_accelerator) {
        write_fact(&out->tail, last_id + 1, FACT_ACCELERATOR, "yes");
    }
    if (stacks->framework[0] != '\0') {
        write_fact(&out->tail, last_id + 3, FACT_FRAMEWORK, stacks->framework);
    }
    if (log->samples.count == 0) {
        if (stacks->facts.failure.status != STEPSCOPE_OK) {
            write_fact(&out->tail, last_id + 2, FACT_NO_STACKS, stacks->facts.failure.message);
        }
        return;
    }
    stack_writer self = {log,
                         scale,
                         out,
                         last_id + 1,
                         last_id + THREAD_STATE_COUNT,
                         calloc(names_count(&log->names), sizeof(bool))};
    out->tail.failed |= self.is_name_used == NULL;
    for (size_t first = 0, end = 0; first < log->samples.count && !out->tail.failed; first = end) {
        while (end < log->samples.count &&
               log->samples.items[end].thread == log->samples.items[first].thread) {
            end++;
        }
        write_thread(&self, stacks, log->samples.items + first, end - first);
    }
    if (!out->tail.failed) {
        write_names(&self);
    }
    free(self.is_name_used);
    free(self.placed.items);
}
