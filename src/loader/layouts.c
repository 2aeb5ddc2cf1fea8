#include "loader/layouts.h"

#include "formats/table/formats.h"
#include "model/args.h"
#include "model/host_builder.h"

#include <stdlib.h>

_Static_assert(sizeof(host_facts) == 48 && sizeof(step) == 152 && sizeof(name_total) == 32 &&
                   sizeof(op_total) == 40 && sizeof(device_total) == 88 &&
                   sizeof(open_scope) == 16 && sizeof(counter_total) == 40 &&
                   sizeof(core_step) == 40 && sizeof(stack_frame) == 20 && sizeof(exchange) == 64 &&
                   sizeof(stack_total) == 32 && sizeof(ledger_totals) == 840 &&
                   sizeof(named_owner) == 24 && sizeof(stage_wait) == 16,
               "a stored layout has changed, so its label must too");

/* A bool with any other bits is undefined. */
static bool is_bool(const bool *value)
{
    return *(const unsigned char *)value <= 1;
}

static bool is_time(int64_t time_ps)
{
    return time_ps >= -2 * TIME_LIMIT_PS && time_ps <= 2 * TIME_LIMIT_PS;
}

static bool facts_are_sound(const host_facts *facts)
{
    return facts->framework < FRAMEWORK_COUNT && is_bool(&facts->is_partial) &&
           is_time(facts->begin_ps) && is_time(facts->end_ps);
}

static bool parts_are_sound(const int64_t *part_ps)
{
    int64_t sum_ps = 0;
    for (size_t part = 0; part < PART_COUNT; part++) {
        if (!is_time(part_ps[part]) || part_ps[part] < 0 || !is_time(sum_ps += part_ps[part])) {
            return false;
        }
    }
    return true;
}

static bool step_is_sound(const host_summary *summary, const step *one)
{
    return one->series < summary->series.count && is_time(one->start_ps) && one->duration_ps >= 0 &&
           one->duration_ps <= 2 * TIME_LIMIT_PS && parts_are_sound(one->part_ps) &&
           parts_are_sound(one->after_ps);
}

#define REQUIRE_OF_EACH(file, column, item, condition)                                             \
    for (size_t i = 0; i < (column).count && section_file_is_sound(file); i++) {                   \
        const __typeof__(*(column).items) *(item) = &(column).items[i];                            \
        section_require(file, condition);                                                          \
    }

static void check_summary(section_file *file, const host_summary *summary)
{
    size_t names = names_count(&summary->names);
    section_require(file, facts_are_sound(&summary->facts));
    REQUIRE_OF_EACH(file, summary->series, it, it->name < names && it->inferred_from < names)
    REQUIRE_OF_EACH(file, summary->steps, it, step_is_sound(summary, it))
    REQUIRE_OF_EACH(file, summary->paced, it, step_is_sound(summary, it))
    section_require(file,
                    (summary->paced.count == 0 || summary->paced.count == summary->steps.count) &&
                        summary->ledger.basis < LEDGER_BASIS_COUNT);
    REQUIRE_OF_EACH(file, summary->named_owners, it, it->name < names && it->owner < OWNER_COUNT)
    REQUIRE_OF_EACH(file, summary->totals, it,
                    it->name < names && it->role < ROLE_COUNT && it->part < PART_COUNT)
    REQUIRE_OF_EACH(file, summary->ops, it, it->name < names && it->type < names)
    REQUIRE_OF_EACH(file, summary->devices, it,
                    it->name < names && it->model < names && is_time(it->compute_ps) &&
                        is_time(it->communication_ps))
    REQUIRE_OF_EACH(file, summary->core_steps, it,
                    it->step < summary->steps.count && it->device < summary->devices.count)
    REQUIRE_OF_EACH(file, summary->open_scopes, it, it->name < names && it->thread < names)
    REQUIRE_OF_EACH(file, summary->counters, it, it->name < names)
    REQUIRE_OF_EACH(file, summary->stage_waits, it, it->path < names)
    REQUIRE_OF_EACH(file, summary->environment, it, it->key < names && it->value < names)
    REQUIRE_OF_EACH(file, summary->warnings, it, *it < names)
    REQUIRE_OF_EACH(file, summary->collectives, it, collective_call_is_sound(it, names))
    REQUIRE_OF_EACH(file, summary->exchanges, it,
                    it->group < names && it->kind <= COLLECTIVE_KIND_COUNT &&
                        is_time(it->start_ps) && is_time(it->end_ps) &&
                        it->start_ps <= it->blocks_ps && it->blocks_ps <= it->end_ps)
    REQUIRE_OF_EACH(file, summary->frames, it,
                    it->function < names && it->file < names &&
                        (it->parent < i || it->parent == NO_INDEX))
    REQUIRE_OF_EACH(file, summary->stacks, it,
                    it->frame < summary->frames.count && it->scope < names &&
                        it->role < THREAD_ROLE_COUNT && it->state < THREAD_STATE_COUNT &&
                        it->part < PART_COUNT && it->owner < OWNER_COUNT)
    const last_stack *last = &summary->last_stack;
    section_require(file, last->unchanged_ps == 0 || (last->frame < summary->frames.count &&
                                                      last->state < THREAD_STATE_COUNT));
}

static void section_summary_columns(section_file *file, host_summary *summary)
{
    section_value(file, &summary->facts);
    section_value(file, &summary->content);
    section_value(file, &summary->measured_parts);
    section_names(file, &summary->names);
    section_column(file, &summary->series);
    section_column(file, &summary->steps);
    section_column(file, &summary->totals);
    section_column(file, &summary->ops);
    section_column(file, &summary->devices);
    section_column(file, &summary->core_steps);
    section_column(file, &summary->open_scopes);
    section_column(file, &summary->counters);
    section_column(file, &summary->environment);
    section_column(file, &summary->warnings);
    if (file->version >= 2) {
        section_column(file, &summary->collectives);
        section_column(file, &summary->frames);
        section_column(file, &summary->stacks);
        section_value(file, &summary->stack_span);
        section_value(file, &summary->last_stack);
    }
    if (file->version >= 3) {
        section_column(file, &summary->exchanges);
        section_column(file, &summary->paced);
        section_column(file, &summary->named_owners);
        section_value(file, &summary->ledger);
    }
    if (file->version >= 4) {
        section_column(file, &summary->stage_waits);
    }
    if (!file->is_writing) {
        check_summary(file, summary);
    }
}

static void section_summary_part(section_file *file, host_summary **part)
{
    if (!file->is_writing) {
        *part = calloc(1, sizeof **part);
        section_require_memory(file, *part != NULL);
    }
    if (*part != NULL) {
        section_summary_columns(file, *part);
    }
}

void section_summary(section_file *file, host_summary *summary)
{
    section_summary_columns(file, summary);
    uint64_t has_parts = summary->with_ops != NULL;
    if (file->version >= 2) {
        section_value(file, &has_parts);
    }
    if (has_parts != 0) {
        section_value(file, &summary->ops_end_ps);
        section_summary_part(file, &summary->with_ops);
        section_summary_part(file, &summary->after_ops);
    }
}

static void section_source(section_file *file, source *one)
{
    const source_format *format =
        source_format_named(section_span(file, span_of(file->is_writing ? one->format->name : "")));
    span decoded = section_span(file, one->storage != NULL ? one->bytes : SPAN(""));
    section_require(file, format != NULL);
    if (!file->is_writing) {
        one->format = format;
        one->bytes = decoded.size > 0 ? decoded : one->bytes;
    }
}

static void section_track_column(section_file *file, void *items_address, size_t count,
                                 size_t item_size)
{
    size_t found = file->is_writing ? count : 0;
    size_t capacity = 0;
    section_items(file, items_address, &found, &capacity, item_size);
    section_require(file, found == count);
}

static void section_track(section_file *file, track *line)
{
    uint64_t header[] = {(uint64_t)line->id, line->name,  line->process,       line->role,
                         line->is_ours,      line->count, line->launch != NULL};
    section_value(file, &header);
    if (!file->is_writing) {
        *line = (track){(int64_t)header[0], (name_id)header[1], (uint32_t)header[2],
                        (uint8_t)header[3], header[4] != 0,     (uint32_t)header[5]};
    }
    section_track_column(file, &line->start_ps, line->count, sizeof *line->start_ps);
    section_track_column(file, &line->duration_ps, line->count, sizeof *line->duration_ps);
    section_track_column(file, &line->args, line->count, sizeof *line->args);
    section_track_column(file, &line->kind, line->count, sizeof *line->kind);
    section_track_column(file, &line->parent, line->count, sizeof *line->parent);
    section_track_column(file, &line->marks, line->count, sizeof *line->marks);
    section_track_column(file, &line->launch, header[6] != 0 ? line->count : 0,
                         sizeof *line->launch);
}

static bool track_is_sound(const host_trace *trace, const track *line)
{
    bool sound = line->name < names_count(&trace->names) &&
                 line->process < trace->processes.count && line->role < TRACK_ROLE_COUNT;
    for (uint32_t i = 0; i < line->count && sound; i++) {
        event_ref launch = line->launch == NULL ? (event_ref){NO_INDEX, 0} : line->launch[i];
        sound =
            line->kind[i] < trace->kinds.count &&
            (line->parent[i] < i || line->parent[i] == NO_INDEX) &&
            times_are_usable(line->start_ps[i], line->duration_ps[i]) &&
            (i == 0 || line->start_ps[i - 1] <= line->start_ps[i]) &&
            (launch.track == NO_INDEX || (launch.track < trace->tracks.count &&
                                          launch.index < trace->tracks.items[launch.track].count));
    }
    return sound;
}

static bool counter_is_sound(const host_trace *trace, const counter *series)
{
    bool sound = series->name < names_count(&trace->names) &&
                 series->process < trace->processes.count && series->samples.count > 0;
    for (size_t i = 0; i < series->samples.count && sound; i++) {
        sound = is_time(series->samples.items[i].time_ps);
    }
    return sound;
}

static void check_events(section_file *file, const host_trace *trace)
{
    size_t names = names_count(&trace->names);
    size_t sources = trace->sources.count;
    section_require(file, facts_are_sound(&trace->facts));
    REQUIRE_OF_EACH(file, trace->processes, it,
                    it->name < names && it->device < names && it->source < sources &&
                        (uint64_t)it->first_arg_name + it->arg_name_count <= trace->arg_names.count)
    REQUIRE_OF_EACH(file, trace->kinds, it,
                    it->name < names && it->label < names && it->category < names &&
                        it->role < ROLE_COUNT && it->part < PART_COUNT &&
                        is_bool(&it->blocks_step) && is_bool(&it->is_step))
    REQUIRE_OF_EACH(file, trace->arg_names, it, it->name < names)
    REQUIRE_OF_EACH(file, trace->flow_points, it,
                    it->name < names && it->track < trace->tracks.count && is_bool(&it->starts) &&
                        is_time(it->time_ps))
    REQUIRE_OF_EACH(file, trace->environment, it, it->key < names && it->value < names)
    REQUIRE_OF_EACH(file, trace->programs, it,
                    it->name < names && it->source < sources &&
                        it->offset <= trace->sources.items[it->source].bytes.size &&
                        it->size <= trace->sources.items[it->source].bytes.size - it->offset)
    REQUIRE_OF_EACH(file, trace->warnings, it, *it < names)
    REQUIRE_OF_EACH(file, trace->tracks, it, track_is_sound(trace, it))
    REQUIRE_OF_EACH(file, trace->counters, it, counter_is_sound(trace, it))
}

void section_trace(section_file *file, host_trace *trace)
{
    uint64_t counts[] = {trace->sources.count, trace->tracks.count, trace->counters.count};
    section_value(file, &counts);
    section_require(file, counts[0] == trace->sources.count);
    section_value(file, &trace->facts);
    section_names(file, &trace->names);
    section_column(file, &trace->processes);
    section_column(file, &trace->kinds);
    section_column(file, &trace->arg_names);
    section_column(file, &trace->flow_points);
    section_column(file, &trace->environment);
    section_column(file, &trace->programs);
    section_column(file, &trace->warnings);
    for (size_t i = 0; i < trace->sources.count; i++) {
        section_source(file, &trace->sources.items[i]);
    }
    for (size_t i = 0; i < counts[1] && section_file_is_sound(file); i++) {
        section_require_memory(file, file->is_writing || array_push(&trace->tracks, (track){0}));
        if (section_file_is_sound(file)) {
            section_track(file, &trace->tracks.items[i]);
        }
    }
    for (size_t i = 0; i < counts[2] && section_file_is_sound(file); i++) {
        section_require_memory(file,
                               file->is_writing || array_push(&trace->counters, (counter){0}));
        if (section_file_is_sound(file)) {
            section_value(file, &trace->counters.items[i].name);
            section_value(file, &trace->counters.items[i].process);
            section_column(file, &trace->counters.items[i].samples);
        }
    }
    if (!file->is_writing) {
        check_events(file, trace);
    }
}
