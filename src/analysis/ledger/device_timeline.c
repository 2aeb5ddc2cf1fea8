#include "analysis/ledger/device_timeline.h"

#include "analysis/ledger/kernel_traits.h"
#include "model/order.h"
#include "model/pace.h"

#include <stdlib.h>

/* A shorter kernel is mostly its own launch, whatever it computes with. */
#define SHORT_KERNEL_PS (20 * PS_PER_US)

/* The most kernels that a mask, a scale, a dropout and their casts put between two products. */
enum { ATTENTION_REACH = 12, TRAITS_KNOWN = 1 << 15 };

typedef struct reading {
    device_timeline *out;
    uint16_t *traits_of_kind;
    bool changes_layout;
} reading;

static unsigned traits_at(reading *work, const track *line, uint32_t index)
{
    uint16_t *traits = &work->traits_of_kind[line->kind[index]];
    if (*traits == 0) {
        *traits = TRAITS_KNOWN | kernel_traits_of(event_name(work->out->trace, line, index));
    }
    return *traits;
}

static time_owner owner_of(const work_item *item, step_part part, bool has_matrix_units)
{
    if (part == PART_COMMUNICATION || part == PART_INPUT) {
        return part == PART_INPUT ? OWNER_INPUT : OWNER_COLLECTIVE;
    }
    if ((item->traits & KERNEL_CROSSES_THE_BUS) != 0) {
        return OWNER_TRANSFER;
    }
    if (item->end_ps - item->start_ps < SHORT_KERNEL_PS || !has_matrix_units) {
        return OWNER_KERNEL;
    }
    return (item->traits & KERNEL_FULL_PRECISION) != 0   ? OWNER_FULL_PRECISION
           : (item->traits & KERNEL_MISALIGNED) != 0     ? OWNER_MISALIGNED
           : (item->traits & KERNEL_CHANGES_LAYOUT) != 0 ? OWNER_LAYOUT
                                                         : OWNER_KERNEL;
}

static bool is_batched_product(const device_timeline *timeline, const work_item *item)
{
    enum { PARENTS = 4 };
    if (!item->has_launch) {
        return false;
    }
    event_ref launch = work_launch(timeline, item);
    const track *thread = &timeline->trace->tracks.items[launch.track];
    for (uint32_t at = launch.index, up = 0; at != NO_INDEX && up < PARENTS;
         at = thread->parent[at], up++) {
        span name = event_name(timeline->trace, thread, at);
        if (span_ends_with(name, "bmm") || span_contains(name, "BatchMatMul")) {
            return true;
        }
    }
    return false;
}

/* Attention by hand is a softmax between two batched products, forward or backward. All that lies
 * between them works on the whole attention matrix. `first` is the stream's first item. */
static void find_attention(device_timeline *timeline, size_t first)
{
    work_item *items = timeline->work.items;
    size_t product = SIZE_MAX;
    bool has_softmax = false;
    for (size_t i = first; i < timeline->work.count; i++) {
        has_softmax |= (items[i].traits & KERNEL_SOFTMAX) != 0;
        if ((items[i].traits & KERNEL_MATRIX) == 0) {
            continue;
        }
        if (has_softmax && product != SIZE_MAX && i - product <= ATTENTION_REACH + 1 &&
            is_batched_product(timeline, &items[product]) &&
            is_batched_product(timeline, &items[i])) {
            for (size_t j = product + 1; j < i; j++) {
                items[j].owner = items[j].owner == OWNER_KERNEL ? OWNER_ATTENTION : items[j].owner;
            }
        }
        product = i;
        has_softmax = false;
    }
}

static bool read_stream(reading *work, uint32_t track_index)
{
    device_timeline *out = work->out;
    const track *line = &out->trace->tracks.items[track_index];
    bool has_units = device_has_matrix_units(host_device_model(out->trace, line->process));
    size_t first = out->work.count;
    if (!column_reserve(&out->work, first + line->count)) {
        return false;
    }
    for (uint32_t i = 0; i < line->count; i++) {
        event_role role = event_role_of(out->trace, line, i);
        if (role != ROLE_KERNEL && role != ROLE_COPY) {
            continue;
        }
        work_item item = {line->start_ps[i],
                          event_end_ps(line, i),
                          MIN_OF(event_cause_ps(out->trace, line, i), line->start_ps[i]),
                          {track_index, i},
                          NO_INDEX,
                          traits_at(work, line, i),
                          .has_launch = line->launch != NULL && line->launch[i].track != NO_INDEX};
        item.owner = owner_of(&item, event_part_of(out->trace, line, i), has_units);
        work->changes_layout |= item.owner == OWNER_LAYOUT;
        out->has_kernels |= role == ROLE_KERNEL;
        out->work.items[out->work.count++] = item;
    }
    find_attention(out, first);
    return true;
}

static bool read_queue(device_timeline *out, uint32_t track_index)
{
    const track *line = &out->trace->tracks.items[track_index];
    bool done = true;
    for (uint32_t i = 0; i < line->count && done; i++) {
        done = column_push(&out->work, (work_item){line->start_ps[i],
                                                   event_end_ps(line, i),
                                                   line->start_ps[i],
                                                   {track_index, i},
                                                   NO_INDEX,
                                                   .owner = OWNER_KERNEL});
    }
    return done;
}

static bool caused_before(const void *context, uint32_t left, uint32_t right)
{
    const work_item *items = context;
    return items[left].cause_ps < items[right].cause_ps;
}

static bool starts_before(const void *context, uint32_t left, uint32_t right)
{
    const work_item *items = context;
    return items[left].start_ps < items[right].start_ps;
}

static bool ends_before(const void *context, uint32_t left, uint32_t right)
{
    const work_item *items = context;
    return items[left].end_ps < items[right].end_ps;
}

static bool put_in_order(device_timeline *out)
{
    size_t count = out->work.count;
    uint32_t *order = order_by(count, caused_before, out->work.items);
    if (order == NULL) {
        return false;
    }
    /* In place, cycle by cycle, since the list may be the largest thing in memory. */
    for (uint32_t first = 0; first < count; first++) {
        work_item moved = out->work.items[first];
        uint32_t at = first;
        for (uint32_t from; (from = order[at]) != first && from != at; at = from) {
            out->work.items[at] = out->work.items[from];
            order[at] = at;
        }
        out->work.items[at] = moved;
        order[at] = at;
    }
    storage_free(order);
    out->by_start = order_by(count, starts_before, out->work.items);
    out->by_end = order_by(count, ends_before, out->work.items);
    out->done_ps = storage_resize(NULL, 0, count * sizeof *out->done_ps);
    for (size_t i = 0; out->done_ps != NULL && i < count; i++) {
        out->done_ps[i] =
            MAX_OF(out->work.items[i].end_ps, i == 0 ? INT64_MIN : out->done_ps[i - 1]);
    }
    return out->by_start != NULL && out->by_end != NULL && out->done_ps != NULL;
}

/* A trace does not say which event a stream waited for. But work that was free to start, and
 * started only just after another stream's ended, waited for that. */
static void find_waits(device_timeline *out, bool changes_layout)
{
    for (uint32_t i = 0; i < out->work.count; i++) {
        work_item *item = &out->work.items[i];
        if (changes_layout && (item->traits & KERNEL_CHANNELS_FIRST_NORM) != 0) {
            item->owner = OWNER_LAYOUT;
        }
        int64_t free_ps = MAX_OF(item->cause_ps, work_stream_free_ps(out, item));
        uint32_t other = item->start_ps - free_ps > HANDOVER_PS / 2
                             ? device_timeline_ended_by(out, item->start_ps)
                             : NO_INDEX;
        if (other < i && out->work.items[other].end_ps > free_ps &&
            item->start_ps - out->work.items[other].end_ps <= HANDOVER_PS) {
            item->waited_for = other;
        }
    }
}

bool kernels_whole_between(const host_trace *trace, int64_t *from_ps, int64_t *until_ps)
{
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        if (line->role == TRACK_DERIVED && line->count > 0 &&
            span_is(names_get(&trace->names, line->name), KERNEL_TRACER_TRACK)) {
            *from_ps = line->start_ps[0];
            *until_ps = event_end_ps(line, 0);
            return true;
        }
    }
    return false;
}

bool device_timeline_read(device_timeline *out, const host_trace *trace, bool with_kernels,
                          bool with_queue)
{
    *out = (device_timeline){.trace = trace};
    reading work = {out, calloc(trace->kinds.count + 1, sizeof *work.traits_of_kind)};
    bool done = work.traits_of_kind != NULL;
    for (uint32_t i = 0; i < trace->tracks.count && done && with_kernels; i++) {
        done = !track_is_stream(&trace->tracks.items[i]) || read_stream(&work, i);
    }
    out->is_of_our_tracer =
        out->has_kernels && kernels_whole_between(trace, &out->whole_from_ps, &out->whole_until_ps);
    for (uint32_t i = 0; i < trace->tracks.count && done && with_queue && !out->has_kernels; i++) {
        done = trace->tracks.items[i].role != TRACK_DEVICE_QUEUE || read_queue(out, i);
    }
    free(work.traits_of_kind);
    done = done && out->work.count < NO_INDEX && (out->work.count == 0 || put_in_order(out));
    if (done) {
        find_waits(out, work.changes_layout);
    }
    return done;
}

void device_timeline_release(device_timeline *timeline)
{
    column_release(&timeline->work);
    storage_free(timeline->by_start);
    storage_free(timeline->by_end);
    storage_free(timeline->done_ps);
    *timeline = (device_timeline){0};
}

static bool is_caused_before(const void *items, size_t index, const void *key)
{
    return ((const work_item *)items)[index].cause_ps < *(const int64_t *)key;
}

int64_t device_timeline_completion(const device_timeline *timeline, int64_t host_ps)
{
    size_t count =
        lower_bound(timeline->work.items, timeline->work.count, &host_ps, is_caused_before);
    return count == 0 ? host_ps : MAX_OF(host_ps, timeline->done_ps[count - 1]);
}

static bool has_ended(const void *items, size_t index, const void *key)
{
    const device_timeline *timeline = items;
    return timeline->work.items[timeline->by_end[index]].end_ps <= *(const int64_t *)key;
}

uint32_t device_timeline_ended_by(const device_timeline *timeline, int64_t time_ps)
{
    size_t count = lower_bound(timeline, timeline->work.count, &time_ps, has_ended);
    return count == 0 ? NO_INDEX : timeline->by_end[count - 1];
}
