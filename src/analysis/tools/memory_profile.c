/* Each allocator's use over time, its peak, and the blocks that are live at the peak. */
#include "analysis/common/groups.h"
#include "analysis/tools/tools.h"
#include "model/args.h"
#include "model/order.h"

/* The timeline keeps the highest value in each of this many slices of an allocator's events. */
enum { TIMELINE_POINTS = 1000 };

typedef struct allocation {
    event_ref event;
    int64_t time_ps;
    uint64_t address;
    double bytes;  /* Negative for a free, or 0 for one on a TPU. */
    double in_use; /* After it. NaN if the allocator does not say. */
    double reserved;
    double lifetime_peak;
    double capacity;
    name_id allocator;
    bool is_free;
} allocation;

typedef struct memory_tables {
    table *allocators;
    table *live;
    table *timeline;
} memory_tables;

typedef struct memory_search {
    const host_view *view;
    memory_tables tables;
    ARRAY_OF(allocation) found;
    id_map thread_of_instants;
    name_table allocators;
    arg_list args;
    bool failed;
} memory_search;

typedef struct live_total {
    double count;
    double bytes;
    event_ref latest; /* What allocated the last of these blocks. */
} live_total;

/* A TPU's allocators have no names. */
static name_id xla_allocator(memory_search *search)
{
    span name = args_text(&search->args, "allocator_name");
    int64_t chip = args_int(&search->args, "index_on_host", -1);
    return name.size == 0 && chip >= 0
               ? names_format(&search->allocators, "chip %lld", (long long)chip)
               : names_add(&search->allocators, name);
}

static allocation read_allocation(memory_search *search, const track *line, uint32_t index)
{
    const arg_list *args = &search->args;
    args_read(&search->args, search->view->trace, line, index);
    span name = event_name(search->view->trace, line, index);
    if (span_is(name, "[memory]")) {
        int64_t type = args_int(args, "Device Type", 0);
        return (allocation){.address = (uint64_t)args_int(args, "Addr", 0),
                            .bytes = args_real(args, "Bytes", 0),
                            .in_use = args_real(args, "Total Allocated", NAN),
                            .reserved = type == 0 ? NAN : args_real(args, "Total Reserved", NAN),
                            .lifetime_peak = NAN,
                            .capacity = NAN,
                            .allocator = names_format(&search->allocators,
                                                      type == 0   ? "cpu"
                                                      : type == 1 ? "cuda:%lld"
                                                                  : "device:%lld",
                                                      (long long)args_int(args, "Device Id", 0)),
                            .is_free = args_real(args, "Bytes", 0) < 0};
    }
    double bytes = args_real(args, "allocation_bytes", args_real(args, "requested_bytes", 0));
    bool is_free = span_is(name, "MemoryDeallocation");
    double in_use = args_real(args, "bytes_allocated", NAN);
    double reserved = args_real(args, "bytes_reserved", NAN);
    return (allocation){.address = (uint64_t)args_int(args, "addr", 0),
                        .bytes = is_free ? -bytes : bytes,
                        .in_use = in_use,
                        .reserved = reserved,
                        .lifetime_peak = args_real(args, "peak_bytes_in_use", NAN),
                        .capacity = in_use + reserved + args_real(args, "bytes_available", NAN),
                        .allocator = xla_allocator(search),
                        .is_free = is_free};
}

static bool allocation_before(const void *context, uint32_t left, uint32_t right)
{
    const allocation *a = (const allocation *)context + left;
    const allocation *b = (const allocation *)context + right;
    return a->allocator != b->allocator ? a->allocator < b->allocator : a->time_ps < b->time_ps;
}

/* The innermost op or scope that was running on the allocation's thread, or else the allocation. */
static event_ref enclosing_event(const memory_search *search, const allocation *block)
{
    const host_trace *trace = search->view->trace;
    uint32_t thread = id_map_get(&search->thread_of_instants, block->event.track);
    uint32_t place = thread == NO_INDEX ? block->event.track : thread;
    const track *line = &trace->tracks.items[place];
    uint32_t index = thread == NO_INDEX ? line->parent[block->event.index]
                                        : track_event_at(line, block->time_ps);
    /* PyTorch allocates within helpers such as aten::empty, whose caller says more. */
    while (index != NO_INDEX && line->parent[index] != NO_INDEX &&
           (event_role_of(trace, line, index) == ROLE_ALLOCATION ||
            span_starts_with(event_name(trace, line, index), "aten::empty") ||
            span_is(event_name(trace, line, index), "aten::resize_"))) {
        index = line->parent[index];
    }
    return index == NO_INDEX ? block->event : (event_ref){place, index};
}

static span op_name_of(const host_trace *trace, event_ref event)
{
    const track *line = &trace->tracks.items[event.track];
    return event_role_of(trace, line, event.index) == ROLE_ALLOCATION
               ? SPAN("")
               : event_name(trace, line, event.index);
}

static span known_text(const arg_list *args, const char *name)
{
    span text = args_text(args, name);
    return span_is(text, "(null)") ? SPAN("") : text;
}

/* `order` runs from the allocator's first event to its peak. */
static void add_live_blocks(memory_search *search, const uint32_t *order, size_t count)
{
    const host_trace *trace = search->view->trace;
    const allocation *peak = &search->found.items[order[count - 1]];
    group_table groups = {.record_size = sizeof(live_total)};
    id_map seen = {0};
    double known_bytes = 0;
    /* Going back from the peak, a block is live if the last event at its address took it. */
    for (size_t i = count; i-- > 0;) {
        const allocation *block = &search->found.items[order[i]];
        bool is_live = block->bytes > 0 && id_map_get(&seen, block->address) == NO_INDEX;
        search->failed |= !id_map_put(&seen, block->address, 0);
        if (!is_live) {
            continue;
        }
        args_read(&search->args, trace, &trace->tracks.items[block->event.track],
                  block->event.index);
        span op = known_text(&search->args, "tf_op");
        event_ref caller = enclosing_event(search, block);
        live_total *total = group_of(&groups, op.size > 0 ? op : op_name_of(trace, caller),
                                     known_text(&search->args, "shape"));
        if (total != NULL) {
            *total = (live_total){total->count + 1, total->bytes + block->bytes,
                                  total->count == 0 ? caller : total->latest};
        }
        known_bytes += block->bytes;
    }
    cell_value host_name = CELL_TEXT(search->view->name);
    cell_value allocator = CELL_SPAN(names_get(&search->allocators, peak->allocator));
    for (size_t i = 0; i < groups.keys.count; i++) {
        const live_total *total = group_record(&groups, i);
        const track *line = &trace->tracks.items[total->latest.track];
        table_add(search->tables.live, host_name, allocator, CELL_SPAN(group_text(&groups, i, 0)),
                  CELL_SPAN(group_text(&groups, i, 1)), CELL(total->count), CELL(total->bytes),
                  CELL_US(line->start_ps[total->latest.index] + search->view->shift_ps),
                  CELL_US(line->duration_ps[total->latest.index]));
    }
    if (peak->in_use > known_bytes) {
        table_add(search->tables.live, host_name, allocator, CELL_TEXT("(allocated earlier)"),
                  CELL_NONE, CELL_NONE, CELL(peak->in_use - known_bytes));
    }
    search->failed |= !groups_release(&groups);
    id_map_release(&seen);
}

/* Where the allocator gives no total, it is counted up from the least that it can have started
 * with. */
static void count_use(allocation *found, const uint32_t *order, size_t count)
{
    double sum = 0;
    double lowest = 0;
    for (size_t i = 0; i < count; i++) {
        sum += found[order[i]].bytes;
        lowest = fmin(lowest, sum);
    }
    sum = -lowest;
    for (size_t i = 0; i < count; i++) {
        allocation *one = &found[order[i]];
        sum = isnan(one->in_use) ? sum + one->bytes : one->in_use;
        one->in_use = sum;
    }
}

static void add_allocator(memory_search *search, const uint32_t *order, size_t count)
{
    allocation *found = search->found.items;
    count_use(found, order, count);
    cell_value host_name = CELL_TEXT(search->view->name);
    cell_value allocator = CELL_SPAN(names_get(&search->allocators, found[order[0]].allocator));
    size_t slice = (count + TIMELINE_POINTS - 1) / TIMELINE_POINTS;
    size_t peak = 0;
    size_t frees = 0;
    const allocation *highest = NULL;
    for (size_t i = 0; i < count; i++) {
        const allocation *one = &found[order[i]];
        peak = one->in_use > found[order[peak]].in_use ? i : peak;
        frees += one->is_free;
        highest =
            i % slice == 0 || highest == NULL || one->in_use > highest->in_use ? one : highest;
        if ((i + 1) % slice == 0 || i + 1 == count) {
            table_add(search->tables.timeline, host_name, allocator,
                      CELL_US(highest->time_ps + search->view->shift_ps), CELL(highest->in_use),
                      CELL(highest->reserved));
        }
    }
    const allocation *top = &found[order[peak]];
    table_add(search->tables.allocators, host_name, allocator, CELL(top->in_use),
              CELL_US(top->time_ps + search->view->shift_ps),
              CELL(found[order[count - 1]].lifetime_peak), CELL(top->capacity), CELL(count - frees),
              CELL(frees));
    add_live_blocks(search, order, peak + 1);
}

static void add_host(memory_search *search)
{
    const host_trace *trace = search->view->trace;
    search->failed |= !host_map_instants(trace, &search->thread_of_instants);
    search->found.count = 0;
    for (uint32_t index = 0; index < trace->tracks.count; index++) {
        const track *line = &trace->tracks.items[index];
        for (uint32_t i = 0; i < line->count; i++) {
            if (event_role_of(trace, line, i) == ROLE_ALLOCATION &&
                window_has(search->view->window, trace, line, i)) {
                allocation one = read_allocation(search, line, i);
                one.event = (event_ref){index, i};
                one.time_ps = line->start_ps[i];
                search->failed |= !column_push(&search->found, one);
            }
        }
    }
    const allocation *found = search->found.items;
    uint32_t *order = order_by(search->found.count, allocation_before, found);
    search->failed |= order == NULL;
    for (size_t first = 0, end = 0; order != NULL && first < search->found.count; first = end) {
        for (end = first + 1; end < search->found.count &&
                              found[order[end]].allocator == found[order[first]].allocator;) {
            end++;
        }
        add_allocator(search, order + first, end - first);
    }
    storage_free(order);
    id_map_release(&search->thread_of_instants);
}

stepscope_status memory_profile_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    memory_search search = {0};
    search.tables.allocators = table_set_add(out, "allocators", "Allocators", ALLOCATOR_COLUMNS);
    search.tables.live = table_set_add(out, "live", "Live at the peak", LIVE_BLOCK_COLUMNS);
    search.tables.timeline =
        table_set_add(out, "timeline", "Use over time", MEMORY_TIMELINE_COLUMNS);
    FOR_EACH_HOST(view, input)
    {
        search.view = view;
        add_host(&search);
    }
    table_sort(search.tables.allocators, "allocator", false);
    table_sort(search.tables.allocators, "peak_bytes", true);
    table_sort(search.tables.live, "bytes", true);
    out->failed |= search.failed || search.allocators.failed || search.args.failed;
    column_release(&search.found);
    names_release(&search.allocators);
    args_release(&search.args);
    return table_set_status(out, error);
}
