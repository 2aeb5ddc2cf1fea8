#include "formats/chrome/events.h"

#include "base/text.h"
#include "formats/chrome/args.h"
#include "formats/known_names.h"
#include "formats/merged_ranks.h"
#include "formats/reader.h"

#include <stdlib.h>

enum { ORIGIN_SAMPLE = 31 };

typedef enum lane { LANE_THREAD, LANE_INSTANTS, LANE_ASYNC } lane;

static size_t offset_of(const chrome_events *reader, const char *at)
{
    return (size_t)(at - reader->text.data);
}

static void count_one(const chrome_events *reader, tally *kind, const chrome_event *event)
{
    if (kind->count++ == 0) {
        kind->first_byte = offset_of(reader, event->at);
    }
}

static void remember(chrome_events *reader, id_map *map, uint64_t key, uint32_t value)
{
    reader->builder->failed |= !id_map_put(map, key, value);
}

static bool is_clean_text(span text)
{
    for (size_t at = 0, size = 0; at < text.size; at += size) {
        size = text_utf8_length((span){text.data + at, text.size - at});
        if (size == 0 || (unsigned char)text.data[at] < ' ') {
            return false;
        }
    }
    return true;
}

/* Appends to the scratch. Returns the new size, since the scratch may move. */
static size_t append_text(chrome_events *reader, json_value value, const chrome_event *event)
{
    if (value.raw.size > 0 && !json_unescape(&reader->scratch, value)) {
        count_one(reader, &reader->unescaped, event);
    }
    if (!is_clean_text(value.raw)) {
        count_one(reader, &reader->raw_bytes, event);
    }
    reader->builder->failed |= reader->scratch.failed;
    return reader->scratch.size;
}

/* Twice one more than the kind, plus one if the category is known. */
static uint32_t find_kind_entry(chrome_events *reader, const chrome_event *event)
{
    name_id category_id = names_add(&reader->raw_names, event->category.raw);
    uint64_t key = id_pair(category_id, names_add(&reader->raw_names, event->name.raw));
    uint32_t entry = id_map_get(&reader->kinds, key);
    if (entry == NO_INDEX) {
        reader->scratch.size = 0;
        size_t name_size = append_text(reader, event->name, event);
        size_t size = append_text(reader, event->category, event);
        const char *text = buffer_span(&reader->scratch).data;
        span category = {text + name_size, size - name_size};
        uint32_t kind = known_names_add_kind(reader->builder, (span){text, name_size}, category);
        entry = (kind + 1) << 1 | known_names_category_is_known(category);
        remember(reader, &reader->kinds, key, entry);
    }
    return entry;
}

static uint32_t kind_of(chrome_events *reader, chrome_event *event)
{
    chrome_event *twin = event - event->twin_distance;
    if (twin->kind_entry == 0) {
        twin->kind_entry = find_kind_entry(reader, event);
    }
    reader->recent.category_is_known = (twin->kind_entry & 1) != 0;
    return (twin->kind_entry >> 1) - 1;
}

static int64_t number_of_id(span id)
{
    int64_t number = 0;
    return text_to_int(id, &number) ? number : (int64_t)(name_hash(id) >> 33);
}

static uint32_t process_of(chrome_events *reader, span pid)
{
    name_id key = names_add(&reader->raw_names, pid);
    uint32_t index = id_map_get(&reader->processes, key);
    if (index == NO_INDEX) {
        index = host_add_process(reader->builder, number_of_id(pid), pid);
        remember(reader, &reader->processes, key, index);
        merged_ranks_note_label(reader->builder, index, pid);
    }
    return index;
}

/* NO_INDEX without memory. */
static uint32_t track_of(chrome_events *reader, const chrome_event *event, lane which)
{
    static const track_role ROLES[] = {TRACK_THREAD, TRACK_INSTANTS, TRACK_ASYNC};
    if (which == LANE_THREAD && event->packed_pid != 0 && event->packed_tid != 0 &&
        event->packed_pid == reader->recent.packed_pid &&
        event->packed_tid == reader->recent.packed_tid) {
        return reader->recent.track;
    }
    span tid = which != LANE_ASYNC            ? event->tid
               : event->category.raw.size > 0 ? event->category.raw
                                              : event->name.raw;
    host_trace *trace = reader->builder->trace;
    uint32_t owner = process_of(reader, event->pid);
    uint64_t key = id_pair(owner, names_add(&reader->raw_names, tid));
    uint32_t index = id_map_get(&reader->tracks[which], key);
    if (index == NO_INDEX) {
        index = host_add_track(reader->builder, owner, number_of_id(tid), ROLES[which]);
        remember(reader, &reader->tracks[which], key, index);
        if (index != NO_INDEX) {
            trace->tracks.items[index].name = names_add(&trace->names, tid);
        }
    }
    if (which == LANE_THREAD) {
        reader->recent.packed_pid = event->packed_pid;
        reader->recent.packed_tid = event->packed_tid;
        reader->recent.track = index;
    }
    return index;
}

static const arg_list *decode_args(chrome_events *reader, const chrome_event *event)
{
    reader->args.count = reader->args.scratch.size = 0;
    if (event->args.size > 2) {
        span rest = {event->args.data, reader->text.size - offset_of(reader, event->args.data)};
        if (chrome_decode_args(rest, &reader->args)) {
            count_one(reader, &reader->decimal_commas, event);
        }
    }
    reader->builder->failed |= reader->args.failed || reader->args.scratch.failed;
    return &reader->args;
}

static int compare_times(const void *left, const void *right)
{
    __int128 a = *(const __int128 *)left;
    __int128 b = *(const __int128 *)right;
    return (a > b) - (a < b);
}

void chrome_events_choose_origin(chrome_events *reader, const chrome_event *events, size_t count)
{
    __int128 times_ps[ORIGIN_SAMPLE];
    size_t found = 0;
    for (size_t i = 0; i < count && found < ORIGIN_SAMPLE && !reader->has_origin; i++) {
        if (events[i].has_time && events[i].time_ps != 0 && events[i].phase != 'M') {
            times_ps[found++] = events[i].time_ps;
        }
    }
    if (found > 0) {
        qsort(times_ps, found, sizeof *times_ps, compare_times);
        reader->origin_ps = times_ps[found / 2] - times_ps[found / 2] % PS_PER_NS;
        reader->has_origin = true;
        reader->first_ps = INT64_MAX;
    }
}

/* False if the event has no usable time. */
static bool start_of(chrome_events *reader, const chrome_event *event, int64_t *start_ps)
{
    if (event->has_time && event->time_ps == 0) {
        *start_ps = CHROME_TIME_ZERO;
        return true;
    }

    __int128 since_ps = event->time_ps - reader->origin_ps;
    if (!event->has_time || since_ps <= -TIME_LIMIT_PS / 4 || since_ps >= TIME_LIMIT_PS / 4) {
        reader->set_aside_count++;
        return false;
    }
    *start_ps = (int64_t)since_ps;
    reader->first_ps = MIN_OF(reader->first_ps, *start_ps);
    int64_t end_ps = *start_ps + MAX_OF(event->duration_ps, 0);
    reader->last_ps = MAX_OF(reader->last_ps, MIN_OF(end_ps, TIME_LIMIT_PS / 4));
    return true;
}

/* Much faster than decoding the dozen other arguments of each kernel. */
static bool find_correlation(span args, uint64_t *correlation)
{
    static const char KEY[] = "\"correlation\":";
    const char *found = args.size == 0 ? NULL : memmem(args.data, args.size, KEY, sizeof KEY - 1);
    if (found == NULL) {
        return false;
    }
    json_reader in = {found + sizeof KEY - 1, args.data + args.size, false};
    json_value value;
    int64_t number = 0;
    bool read = json_read_value(&in, &value) && text_to_int(value.raw, &number);
    *correlation = (uint64_t)number;
    return read;
}

static event_marks marks_of(chrome_events *reader, const chrome_event *event, event_kind *kind,
                            uint64_t *correlation)
{
    if (reader->recent.category_is_known) {
        bool may_link =
            kind->role == ROLE_LAUNCH || kind->role == ROLE_KERNEL || kind->role == ROLE_COPY;
        event_marks marks =
            may_link && find_correlation(event->args, correlation) ? MARK_LAUNCH : 0;
        if (kind->role == ROLE_KERNEL && event->twin_distance == 0) {
            (void)decode_args(reader, event); /* For the warning of decimal commas. */
        }
        bool is_collective = kind->role == ROLE_KERNEL && kind->part != PART_COMMUNICATION &&
                             span_contains(event->args, "\"" KINETO_COLLECTIVE "\"");
        return is_collective ? marks_with(marks, known_names_marks(MEANS_COLLECTIVE, SPAN("")))
                             : marks;
    }
    const arg_list *args = decode_args(reader, event);
    event_marks marks = 0;
    for (size_t i = 0; i < args->count; i++) {
        const arg *member = &args->items[i];
        marks = marks_with(marks,
                           known_names_marks(known_names_arg_meaning(member->name), member->text));
    }
    if ((marks & MARK_LAUNCH) != 0) {
        *correlation = (uint64_t)args_int(args, "correlation", args_int(args, "correlation_id", 0));
    }
    return marks;
}

/* Work on an accelerator that has a category of its own is known by its stream. */
static bool is_device_work(chrome_events *reader, event_kind *kind)
{
    if (reader->recent.category_is_known) {
        return kind->role == ROLE_KERNEL || kind->role == ROLE_COPY;
    }
    host_trace *trace = reader->builder->trace;
    if (kind->category == 0 || trace->facts.framework != FRAMEWORK_PYTORCH ||
        args_find(&reader->args, "stream") == NULL) {
        return false;
    }
    known_names_make_device_work(kind, names_get(&trace->names, kind->name), SPAN(""));
    return true;
}

/* Returns where the event went; its track is NO_INDEX if nowhere. */
static event_ref add_span(chrome_events *reader, chrome_event *event, lane which,
                          int64_t duration_ps)
{
    host_builder *builder = reader->builder;
    host_trace *trace = builder->trace;
    int64_t start_ps = 0;
    if (!start_of(reader, event, &start_ps)) {
        return (event_ref){NO_INDEX, 0};
    }
    uint32_t kind = kind_of(reader, event);

    uint32_t index = track_of(reader, event, which);
    if (builder->failed) {
        return (event_ref){NO_INDEX, 0};
    }
    track *line = &trace->tracks.items[index];
    uint64_t correlation = 0;
    event_marks marks = marks_of(reader, event, &trace->kinds.items[kind], &correlation);
    uint64_t args = event->args.size > 2 ? offset_of(reader, event->args.data) : 0;
    if (which == LANE_THREAD && is_device_work(reader, &trace->kinds.items[kind]) &&
        line->role != TRACK_STREAM) {
        line->role = TRACK_STREAM;
        trace->processes.items[line->process].device = names_add(&trace->names, event->pid);
    }
    if ((marks & MARK_LAUNCH) != 0) {
        builder->failed |= !column_push(
            &builder->launches, (launch_point){correlation, start_ps, args, index, line->count});
    }
    builder->failed |= !track_push(line, start_ps, duration_ps, kind, args, marks);
    return (event_ref){builder->failed ? NO_INDEX : index, line->count - 1};
}

/* "B" and "E" pair up by thread, and asynchronous events by category and id. */
static uint64_t pairing_key(chrome_events *reader, const chrome_event *event, lane which)
{
    if (which == LANE_THREAD) {
        return track_of(reader, event, which);
    }
    return id_mix(name_hash(event->category.raw), name_hash(event->id)) | UINT64_C(1) << 63;
}

static void begin_span(chrome_events *reader, chrome_event *event, lane which)
{
    uint64_t key = pairing_key(reader, event, which);
    open_span opened = {add_span(reader, event, which, CHROME_STILL_OPEN),
                        id_map_get(&reader->open_tops, key)};
    uint32_t slot = reader->free_span - 1;
    if (reader->free_span != 0) {
        reader->free_span = reader->open_spans.items[slot].below;
        reader->open_spans.items[slot] = opened;
    } else {
        slot = (uint32_t)reader->open_spans.count;
        reader->builder->failed |= !column_push(&reader->open_spans, opened);
    }
    remember(reader, &reader->open_tops, key, slot);
}

static void end_span(chrome_events *reader, const chrome_event *event, lane which)
{
    uint64_t key = pairing_key(reader, event, which);
    uint32_t slot = id_map_get(&reader->open_tops, key);
    if (slot == NO_INDEX) {
        count_one(reader, &reader->unmatched_ends, event);
        return;
    }
    open_span opened = reader->open_spans.items[slot];
    remember(reader, &reader->open_tops, key, opened.below);
    reader->open_spans.items[slot].below = reader->free_span;
    reader->free_span = slot + 1;
    if (opened.event.track == NO_INDEX) {
        return;
    }
    track *line = &reader->builder->trace->tracks.items[opened.event.track];
    int64_t start_ps = line->start_ps[opened.event.index];
    __int128 duration_ps =
        event->time_ps - (start_ps == CHROME_TIME_ZERO ? 0 : reader->origin_ps + start_ps);
    bool usable = event->has_time && duration_ps >= 0 && duration_ps < TIME_LIMIT_PS / 4;
    line->duration_ps[opened.event.index] = usable ? (int64_t)duration_ps : CHROME_UNUSABLE;
    if (usable && start_ps != CHROME_TIME_ZERO) {
        reader->last_ps = MAX_OF(reader->last_ps, start_ps + (int64_t)duration_ps);
    }
    if (line->args[opened.event.index] == 0 && event->args.size > 2) {
        line->args[opened.event.index] = offset_of(reader, event->args.data);
    }
}

static void add_samples(chrome_events *reader, const chrome_event *event)
{
    int64_t time_ps = 0;
    if (!start_of(reader, event, &time_ps)) {
        return;
    }
    uint32_t owner = process_of(reader, event->pid);
    const arg_list *args = decode_args(reader, event);
    for (size_t i = 0; i < args->count && !reader->builder->failed; i++) {
        const arg *member = &args->items[i];
        double value = member->real;
        if (member->type > ARG_REAL && !text_to_double(member->text, &value)) {
            continue;
        }
        reader->scratch.size = 0;
        (void)append_text(reader, event->name, event);
        if (!span_is(member->name, "value") && !span_equal(member->name, event->name.raw)) {
            buffer_printf(&reader->scratch, " %.*s", SPAN_PRINT(member->name));
        }
        name_id name = names_add(&reader->builder->trace->names, buffer_span(&reader->scratch));
        host_add_sample(reader->builder, owner, name, (counter_sample){time_ps, value});
    }
}

static void add_flow_point(chrome_events *reader, const chrome_event *event)
{
    host_trace *trace = reader->builder->trace;
    flow_point point = {0};
    /* Launches are linked by their correlation, which is there even where these are not. */
    if (span_is(event->category.raw, "ac2g") || span_is(event->category.raw, "async_cpu_to_gpu") ||
        !start_of(reader, event, &point.time_ps)) {
        return;
    }
    point.key = id_mix(name_hash(event->category.raw), name_hash(event->id));
    point.track = track_of(reader, event, LANE_THREAD);
    point.name = names_add(&trace->names, event->name.raw);
    /* A "t" event ends one arrow and starts the next, a picosecond later so that it sorts so. */
    if (event->phase != 's') {
        reader->builder->failed |= !column_push(&trace->flow_points, point);
    }
    if (event->phase != 'f') {
        point.starts = true;
        point.time_ps += event->phase == 't' && point.time_ps != CHROME_TIME_ZERO;
        reader->builder->failed |= !column_push(&trace->flow_points, point);
    }
}

static void add_metadata(chrome_events *reader, const chrome_event *event)
{
    host_trace *trace = reader->builder->trace;
    bool of_thread = span_is(event->name.raw, "thread_name");
    bool is_label = span_is(event->name.raw, "process_labels");
    if (!of_thread && !is_label && !span_is(event->name.raw, "process_name")) {
        return;
    }
    const arg_list *args = decode_args(reader, event);
    name_id name = is_label ? 0 : names_add(&trace->names, args_text(args, "name"));
    uint32_t index =
        of_thread ? track_of(reader, event, LANE_THREAD) : process_of(reader, event->pid);
    if (!of_thread && index != NO_INDEX && args_text(args, FACT_RANK_LABEL).size > 0) {
        host_add_fact(reader->builder, index, SPAN(FACT_RANK_LABEL),
                      args_text(args, FACT_RANK_LABEL));
    } else if (!of_thread) {
        merged_ranks_note_label(reader->builder, index,
                                args_text(args, is_label ? "labels" : "name"));
    }
    if (index != NO_INDEX && name != 0) {
        *(of_thread ? &trace->tracks.items[index].name : &trace->processes.items[index].name) =
            name;
    }
}

void chrome_events_add(chrome_events *reader, chrome_event *event)
{
    if (event->was_repaired) {
        count_one(reader, &reader->repaired, event);
    }
    if (event->had_decimal_comma) {
        count_one(reader, &reader->decimal_commas, event);
    }
    reader->read_count += event->phase > CHROME_BROKEN;
    switch (event->phase) {
    case 'X':
        if (event->duration_ps < 0) {
            reader->set_aside_count++;
        } else {
            (void)add_span(reader, event, LANE_THREAD, event->duration_ps);
        }
        break;
    case 'B':
        begin_span(reader, event, LANE_THREAD);
        break;
    case 'E':
        end_span(reader, event, LANE_THREAD);
        break;
    case 'b':
    case 'S':
        begin_span(reader, event, LANE_ASYNC);
        break;
    case 'e':
    case 'F':
        end_span(reader, event, LANE_ASYNC);
        break;
    case 'n':
    case 'T':
    case 'p':
        (void)add_span(reader, event, LANE_ASYNC, 0);
        break;
    case 'i':
    case 'I':
    case 'R':
        (void)add_span(reader, event, LANE_INSTANTS, 0);
        break;
    case 'C':
        add_samples(reader, event);
        break;
    case 's':
    case 't':
    case 'f':
        add_flow_point(reader, event);
        break;
    case 'M':
        add_metadata(reader, event);
        break;
    case CHROME_BROKEN:
        count_one(reader, &reader->broken, event);
        break;
    default:
        /* TensorFlow ends its list with {}. */
        if (event->phase != '\0' || event->name.raw.size > 0) {
            count_one(reader, &reader->unsupported, event);
        }
    }
    reader->builder->failed |= reader->raw_names.failed;
}

void chrome_events_release(chrome_events *reader)
{
    names_release(&reader->raw_names);
    id_map_release(&reader->kinds);
    id_map_release(&reader->processes);
    for (size_t i = 0; i < ARRAY_COUNT(reader->tracks); i++) {
        id_map_release(&reader->tracks[i]);
    }
    id_map_release(&reader->open_tops);
    column_release(&reader->open_spans);
    args_release(&reader->args);
    buffer_release(&reader->scratch);
}
