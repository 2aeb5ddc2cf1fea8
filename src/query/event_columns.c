#include "query/event_columns.h"

#include "analysis/summary/totals.h"
#include "wire/json_writer.h"

#define UNUSED __attribute__((unused))
#define READER(name)                                                                               \
    static query_value name(UNUSED event_index *index, lane *one, UNUSED uint32_t at)

static query_value name_value(const lane *one, name_id name)
{
    return value_of_text(names_get(&one->trace->names, name));
}

static const process *process_of(const lane *one)
{
    return &one->trace->processes.items[one->line->process];
}

READER(read_id)
{
    return value_of_whole(one->first_id + at);
}

READER(read_host)
{
    return value_of_text(span_of(one->owner->host->name));
}

READER(read_process)
{
    return name_value(one, process_of(one)->name);
}

READER(read_device)
{
    return name_value(one, process_of(one)->device);
}

READER(read_thread)
{
    return name_value(one, one->line->name);
}

READER(read_thread_id)
{
    return value_of_whole(one->line->id);
}

READER(read_name)
{
    return (query_value){VALUE_TEXT, .text = event_name(one->trace, one->line, at)};
}

READER(read_category)
{
    return name_value(one, event_kind_of(one->trace, one->line, at)->category);
}

READER(read_role)
{
    static const char *const NAMES[ROLE_COUNT] = {
        [ROLE_SCOPE] = "scope",           [ROLE_RUNTIME] = "runtime",
        [ROLE_PYTHON] = "python",         [ROLE_OP] = "op",
        [ROLE_DATASET] = "dataset",       [ROLE_LAUNCH] = "launch",
        [ROLE_KERNEL] = "kernel",         [ROLE_COPY] = "copy",
        [ROLE_ALLOCATION] = "allocation", [ROLE_BOOKKEEPING] = "bookkeeping"};
    return value_of_text(span_of(NAMES[event_role_of(one->trace, one->line, at)]));
}

READER(read_part)
{
    return value_of_text(span_of(step_part_name(event_part_of(one->trace, one->line, at))));
}

READER(read_start)
{
    return value_of_ps(one->line->start_ps[at] + one->owner->host->shift_ps);
}

READER(read_end)
{
    return value_of_ps(event_end_ps(one->line, at) + one->owner->host->shift_ps);
}

READER(read_duration)
{
    return value_of_ps(one->line->duration_ps[at]);
}

READER(read_self)
{
    return value_of_ps(lane_self_ps(one, at));
}

READER(read_step)
{
    uint32_t place = lane_step_of(one, at);
    return place == NO_INDEX ? NO_VALUE : value_of_whole(one->owner->steps.items[place].number);
}

READER(read_parent)
{
    uint32_t parent = one->line->parent[at];
    return parent == NO_INDEX ? NO_VALUE : value_of_whole(one->first_id + parent);
}

READER(read_launch)
{
    if (one->line->launch == NULL || one->line->launch[at].track == NO_INDEX) {
        return NO_VALUE;
    }
    event_ref launch = one->line->launch[at];
    const lane *first_of_host = one - (one->line - one->trace->tracks.items);
    return value_of_whole(first_of_host[launch.track].first_id + launch.index);
}

READER(read_launch_delay)
{
    int64_t delay_ps = launch_delay_ps(one->trace, one->line, at);
    return delay_ps < 0 ? NO_VALUE : value_of_ps(delay_ps);
}

/* An arg_list remembers the names that were asked of it, so these reads have their own. */
READER(read_op)
{
    arg_list args = {0};
    span name = op_of_device_work(one->trace, one->line, at, &args).name;
    index->scratch.size = 0;
    buffer_append(&index->scratch, name.data, name.size);
    index->scratch.failed |= args.failed;
    args_release(&args);
    return value_of_passing_text(buffer_span(&index->scratch));
}

static query_value value_of_arg(const arg *member)
{
    switch (member->type) {
    case ARG_INT:
        return value_of_whole(member->integer);
    case ARG_UINT:
        return value_of_unsigned((uint64_t)member->integer);
    case ARG_REAL:
        return value_of_real(member->real);
    default:
        return (query_value){VALUE_TEXT, true,
                             .text = member->text.size > 0 ? member->text : SPAN("")};
    }
}

query_value event_arg_value(event_index *index, event_row row, const char *name)
{
    const lane *one = &index->lanes.items[row.lane];
    args_read(&index->args, one->trace, one->line, row.index);
    const arg *found = args_find(&index->args, name);
    return found == NULL ? NO_VALUE : value_of_arg(found);
}

/* A file's own JSON is not checked, so its lists and objects go in as text. */
READER(read_args)
{
    args_read(&index->args, one->trace, one->line, at);
    index->scratch.size = 0;
    json_writer json = {&index->scratch};
    buffer key = {0};
    json_begin_object(&json, NULL);
    for (size_t i = 0; i < index->args.count; i++) {
        query_value value = value_of_arg(&index->args.items[i]);
        key.size = 0;
        buffer_append(&key, index->args.items[i].name.data, index->args.items[i].name.size);
        if (value.type == VALUE_WHOLE) {
            json_write_int(&json, buffer_text(&key), value.whole);
        } else if (value.type == VALUE_TEXT) {
            json_write_span(&json, buffer_text(&key), value.text);
        } else {
            json_write_double(&json, buffer_text(&key), index->args.items[i].real);
        }
    }
    json_end_object(&json);
    index->scratch.failed |= key.failed;
    buffer_release(&key);
    return value_of_passing_text(buffer_span(&index->scratch));
}

READER(read_sampled_thread)
{
    span name = names_get(&one->trace->names, one->line->name);
    name.size -= span_ends_with(name, STACKS_TRACK) ? strlen(STACKS_TRACK) : 0;
    return value_of_text(name);
}

static frame_name innermost_frame(const lane *one, uint32_t at)
{
    frame_name frame = {0};
    uint32_t parent = one->line->parent[at];
    return parent != NO_INDEX && frame_name_parse(event_name(one->trace, one->line, parent), &frame)
               ? frame
               : (frame_name){0};
}

READER(read_function)
{
    return value_of_text(innermost_frame(one, at).function);
}

READER(read_file)
{
    return value_of_text(innermost_frame(one, at).file);
}

READER(read_line)
{
    uint32_t line = innermost_frame(one, at).line;
    return line == 0 ? NO_VALUE : value_of_whole(line);
}

READER(read_stack)
{
    index->scratch.size = 0;
    for (uint32_t up = one->line->parent[at]; up != NO_INDEX; up = one->line->parent[up]) {
        buffer_list_add(&index->scratch, "\n", event_name(one->trace, one->line, up));
    }
    return value_of_passing_text(buffer_span(&index->scratch));
}

/* clang-format off */
#define ID_AND_HOST \
    {"id", "INTEGER", read_id, OF_EVENT, SEARCH_ID}, \
    {"host", "TEXT", read_host, OF_LANE, SEARCH_TEXT}
#define STEP_AND_TIMES \
    {"step", "INTEGER", read_step, OF_STEP, SEARCH_STEP}, \
    {"start_us", "REAL", read_start, OF_EVENT, SEARCH_START}, \
    {"duration_us", "REAL", read_duration}, \
    {"end_us", "REAL", read_end}
#define THREAD_AND_NAME \
    {"process", "TEXT", read_process, OF_LANE, SEARCH_TEXT}, \
    {"thread", "TEXT", read_thread, OF_LANE, SEARCH_TEXT}, \
    {"thread_id", "INTEGER", read_thread_id, OF_LANE}, \
    {"name", "TEXT", read_name, OF_KIND, SEARCH_TEXT}, \
    {"category", "TEXT", read_category, OF_KIND, SEARCH_TEXT}
/* clang-format on */

static const event_column EVENT_COLUMNS[] = {
    ID_AND_HOST,
    THREAD_AND_NAME,
    {"role", "TEXT", read_role, OF_ROLE, SEARCH_TEXT},
    {"part", "TEXT", read_part, OF_PART, SEARCH_TEXT},
    STEP_AND_TIMES,
    {"self_us", "REAL", read_self},
    {"parent_id", "INTEGER", read_parent},
    {"launch_id", "INTEGER", read_launch},
    {"args", "TEXT", read_args},
    {NULL},
};

static const event_column INSTANT_COLUMNS[] = {
    ID_AND_HOST, THREAD_AND_NAME, STEP_AND_TIMES, {"args", "TEXT", read_args}, {NULL},
};

static const event_column DEVICE_COLUMNS[] = {
    ID_AND_HOST,
    {"device", "TEXT", read_device, OF_LANE, SEARCH_TEXT},
    {"stream", "TEXT", read_thread, OF_LANE, SEARCH_TEXT},
    {"name", "TEXT", read_name, OF_KIND, SEARCH_TEXT},
    {"op", "TEXT", read_op},
    {"part", "TEXT", read_part, OF_PART, SEARCH_TEXT},
    STEP_AND_TIMES,
    {"launch_id", "INTEGER", read_launch},
    {"launch_delay_us", "REAL", read_launch_delay},
    {"args", "TEXT", read_args},
    {NULL},
};

static const event_column SAMPLE_COLUMNS[] = {
    ID_AND_HOST,
    {"thread", "TEXT", read_sampled_thread, OF_LANE, SEARCH_TEXT},
    {"state", "TEXT", read_name, OF_KIND, SEARCH_TEXT},
    {"function", "TEXT", read_function, OF_PARENTS_KIND},
    {"file", "TEXT", read_file, OF_PARENTS_KIND},
    {"line", "INTEGER", read_line, OF_PARENTS_KIND},
    STEP_AND_TIMES,
    {"stack", "TEXT", read_stack},
    {NULL},
};

static bool is_uncounted(const track *line)
{
    return !track_is_counted(line);
}

static bool has_stacks(const track *line)
{
    return line->role == TRACK_STACKS;
}

static bool is_kernel(const lane *one, uint32_t at)
{
    return event_role_of(one->trace, one->line, at) == ROLE_KERNEL;
}

static bool is_copy(const lane *one, uint32_t at)
{
    return event_role_of(one->trace, one->line, at) == ROLE_COPY;
}

static bool is_sample(const lane *one, uint32_t at)
{
    return thread_state_named(event_name(one->trace, one->line, at)) != THREAD_STATE_COUNT;
}

const event_view EVENT_VIEWS[] = {
    {"events", EVENT_COLUMNS, track_is_counted},
    {"instants", INSTANT_COLUMNS, is_uncounted},
    {"kernels", DEVICE_COLUMNS, track_is_stream, is_kernel},
    {"copies", DEVICE_COLUMNS, track_is_stream, is_copy},
    {"samples", SAMPLE_COLUMNS, has_stacks, is_sample},
    {NULL},
};
