#include "analysis/summary/devices.h"

#include "analysis/summary/totals.h"
#include "model/order.h"

typedef enum work_sort { WORK_COMPUTE, WORK_COMMUNICATION, WORK_MEMORY, WORK_SORTS } work_sort;

typedef struct device_work {
    int64_t start_ps;
    int64_t end_ps;
    int64_t cause_ps;
    work_sort sort;
} device_work;

typedef ARRAY_OF(device_work) work_list;

/* The length of a union of intervals that come in order of start. */
typedef struct coverage {
    int64_t length_ps;
    int64_t end_ps;
} coverage;

/* Returns how much that adds. */
static int64_t cover(coverage *so_far, const device_work *work)
{
    int64_t added_ps = MAX_OF(work->end_ps - MAX_OF(work->start_ps, so_far->end_ps), 0);
    so_far->length_ps += added_ps;
    so_far->end_ps = MAX_OF(so_far->end_ps, work->end_ps);
    return added_ps;
}

static bool list_work(const host_trace *trace, const track *line, time_window window,
                      work_list *list, device_total *total)
{
    for (uint32_t i = 0; i < line->count; i++) {
        event_role role = event_role_of(trace, line, i);
        if ((role != ROLE_KERNEL && role != ROLE_COPY) || !window_has(window, trace, line, i)) {
            continue;
        }
        work_sort sort = role == ROLE_COPY                                     ? WORK_MEMORY
                         : event_part_of(trace, line, i) == PART_COMMUNICATION ? WORK_COMMUNICATION
                                                                               : WORK_COMPUTE;
        if (!column_push(list, (device_work){line->start_ps[i], event_end_ps(line, i),
                                             event_cause_ps(trace, line, i), sort})) {
            return false;
        }
        *(role == ROLE_COPY ? &total->memory_ops : &total->kernels) += 1;
        int64_t delay_ps = launch_delay_ps(trace, line, i);
        total->launches += delay_ps >= 0;
        total->launch_delay_ps += (double)MAX_OF(delay_ps, 0);
    }
    return true;
}

static bool starts_before(const void *context, uint32_t left, uint32_t right)
{
    const device_work *list = context;
    return list[left].start_ps < list[right].start_ps;
}

/* The last step that starts at or before `time_ps`, or NO_INDEX. */
static uint32_t step_at(const host_summary *out, int64_t time_ps)
{
    size_t after = summary_first_step_from(out, time_ps + 1);
    const step *last = after == 0 ? NULL : &out->steps.items[after - 1];
    bool is_past_all =
        last != NULL && after == out->steps.count && time_ps > last->start_ps + last->duration_ps;
    return last == NULL || is_past_all ? NO_INDEX : (uint32_t)after - 1;
}

/* Gives work to the step that launched it, however much later it ran. */
static bool attribute(host_summary *out, id_map *places, const device_work *work, int64_t busy_ps,
                      int64_t of_sort_ps)
{
    uint32_t owner = step_at(out, work->cause_ps);
    if (owner == NO_INDEX) {
        return true;
    }
    uint32_t place = id_map_get(places, owner);
    if (place == NO_INDEX) {
        place = (uint32_t)out->core_steps.count;
        if (!column_push(&out->core_steps, (core_step){owner, (uint32_t)out->devices.count}) ||
            !id_map_put(places, owner, place)) {
            return false;
        }
    }
    core_step *sum = &out->core_steps.items[place];
    int64_t *by_sort[WORK_SORTS] = {&sum->compute_ps, &sum->communication_ps, &sum->memory_ps};
    sum->busy_ps += busy_ps;
    *by_sort[work->sort] += of_sort_ps;
    return true;
}

static bool measure(const work_list *list, device_total *total, host_summary *out)
{
    uint32_t *order = order_by(list->count, starts_before, list->items);
    if (order == NULL) {
        return false;
    }
    coverage busy = {0, INT64_MIN};
    coverage kernels = busy;
    coverage by_sort[WORK_SORTS] = {busy, busy, busy};
    id_map places = {0};
    bool done = true;
    for (size_t i = 0; i < list->count && done; i++) {
        const device_work *work = &list->items[order[i]];
        done = attribute(out, &places, work, cover(&busy, work), cover(&by_sort[work->sort], work));
        if (work->sort != WORK_MEMORY) {
            (void)cover(&kernels, work);
        }
    }
    id_map_release(&places);
    total->span_ps = busy.end_ps - list->items[order[0]].start_ps;
    total->idle_ps = total->span_ps - busy.length_ps;
    total->compute_ps = by_sort[WORK_COMPUTE].length_ps;
    total->communication_ps = by_sort[WORK_COMMUNICATION].length_ps;
    total->memory_ps = by_sort[WORK_MEMORY].length_ps;
    total->overlap_ps = total->compute_ps + total->communication_ps - kernels.length_ps;
    storage_free(order);
    return done;
}

static bool owner_before(const void *context, uint32_t left, uint32_t right)
{
    const host_trace *trace = context;
    const process *a = &trace->processes.items[trace->tracks.items[left].process];
    const process *b = &trace->processes.items[trace->tracks.items[right].process];
    return a->id != b->id ? a->id < b->id : a < b;
}

bool devices_add_up(const host_trace *trace, time_window window, host_summary *out)
{
    uint32_t *order = order_by(trace->tracks.count, owner_before, trace);
    work_list list = {0};
    device_total total = {0};
    bool done = order != NULL;
    for (size_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[order[i]];
        done = !track_is_stream(line) || list_work(trace, line, window, &list, &total);
        bool is_last = i + 1 == trace->tracks.count ||
                       trace->tracks.items[order[i + 1]].process != line->process;
        if (done && is_last && list.count > 0) {
            total.name = summary_adopt(out, trace, trace->processes.items[line->process].device);
            total.model = names_add(&out->names, host_device_model(trace, line->process));
            done = measure(&list, &total, out) && column_push(&out->devices, total);
            total = (device_total){0};
            list.count = 0;
        }
    }
    storage_free(order);
    column_release(&list);
    return done;
}
