#include "formats/merged_ranks.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

typedef struct rank_split {
    host_builder *builder;
    uint32_t *rank_of; /* By process, or NO_INDEX. */
    name_id names[MAX_MERGED_RANKS];
    uint32_t count;
    bool has_too_many;
} rank_split;

void merged_ranks_note_label(host_builder *builder, uint32_t process_index, span text)
{
    char label[64] = "";
    span rest = text;
    span bracket = span_take_until(&rest, ']');
    if (span_starts_with(text, "[") && rest.size > 0 && bracket.size < sizeof label &&
        isdigit((unsigned char)bracket.data[bracket.size - 1])) {
        text_copy(label, sizeof label, (span){bracket.data + 1, bracket.size - 1});
    }
    for (size_t at = 0; label[0] == '\0' && at + 4 < MIN_OF(text.size, 256); at++) {
        if (strncasecmp(text.data + at, "rank", 4) != 0 ||
            (at > 0 && isalpha((unsigned char)text.data[at - 1]))) {
            continue;
        }
        size_t first = at + 4 + (strchr(" _-=:", text.data[at + 4]) != NULL);
        size_t end = first;
        while (end < text.size && end - first < 9 && isdigit((unsigned char)text.data[end])) {
            end++;
        }
        if (end > first) {
            snprintf(label, sizeof label, "rank%.*s", (int)(end - first), text.data + first);
        }
    }
    if (label[0] != '\0' && process_index != NO_INDEX) {
        host_add_fact(builder, process_index, SPAN(FACT_RANK_LABEL), span_of(label));
    }
}

static uint32_t rank_named(rank_split *split, name_id name, bool may_add)
{
    for (uint32_t i = 0; i < split->count; i++) {
        if (split->names[i] == name) {
            return i;
        }
    }
    split->has_too_many |= may_add && split->count == MAX_MERGED_RANKS;
    if (!may_add || split->has_too_many) {
        return NO_INDEX;
    }
    split->names[split->count] = name;
    return split->count++;
}

/* Only a label that a thread with events has makes a rank. `labels` is zeroed, by process. */
static void split_by_labels(rank_split *split, name_id *labels)
{
    const host_trace *trace = split->builder->trace;
    for (size_t i = 0; i < trace->environment.count; i++) {
        fact one = trace->environment.items[i];
        if (one.process != NO_INDEX &&
            span_is(names_get(&trace->names, one.key), FACT_RANK_LABEL)) {
            labels[one.process] = one.value;
        }
    }
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        if (track_is_thread(line) && line->count > 0 && labels[line->process] != 0) {
            (void)rank_named(split, labels[line->process], true);
        }
    }
    for (size_t i = 0; i < trace->processes.count; i++) {
        split->rank_of[i] = rank_named(split, labels[i], false);
    }
}

/* PyTorch's profiler records one process, so each that has its steps is a rank. */
static void split_by_steps(rank_split *split)
{
    host_trace *trace = split->builder->trace;
    split->count = 0;
    memset(split->rank_of, 0xff, trace->processes.count * sizeof *split->rank_of);
    size_t with_threads = 0;
    for (size_t i = 0, last = NO_INDEX; i < trace->tracks.count; i++) {
        const track *line = &trace->tracks.items[i];
        if (track_is_thread(line) && line->count > 1 && line->process != last) {
            last = line->process;
            with_threads++;
        }
    }
    for (size_t index = 0; index < trace->tracks.count && with_threads > 1; index++) {
        const track *line = &trace->tracks.items[index];
        uint32_t *rank = &split->rank_of[line->process];
        name_id seen = 0;
        for (uint32_t i = 0; track_is_thread(line) && i < line->count && *rank == NO_INDEX; i++) {
            const event_kind *kind = event_kind_of(trace, line, i);
            bool may_be_optimizer =
                kind->role == ROLE_SCOPE && kind->part == PART_COMPUTE && kind->name != seen;
            seen = may_be_optimizer ? kind->name : seen;
            if (kind->is_step ||
                (may_be_optimizer &&
                 span_starts_with(names_get(&trace->names, kind->name), "Optimizer.step#"))) {
                long long pid = trace->processes.items[line->process].id;
                *rank = rank_named(split, names_format(&trace->names, "pid%lld", pid), true);
            }
        }
    }
}

static uint64_t bytes_apart(const launch_point *left, const launch_point *right)
{
    return MAX_OF(left->args, right->args) - MIN_OF(left->args, right->args);
}

/* Ranks use the same correlation ids, so of the launches with one id, that nearest in the file is
 * taken. NO_INDEX if there is none. */
static uint32_t launching_rank(const rank_split *split, const id_map *launches,
                               const launch_point *work)
{
    uint32_t best = NO_INDEX;
    uint64_t nearest = UINT64_MAX;
    for (uint32_t rank = 0; rank < split->count; rank++) {
        uint32_t launch = id_map_get(launches, id_mix(work->correlation, rank));
        if (launch != NO_INDEX &&
            bytes_apart(work, &split->builder->launches.items[launch]) < nearest) {
            nearest = bytes_apart(work, &split->builder->launches.items[launch]);
            best = rank;
        }
    }
    return best;
}

static void remove_events(track *line, const id_map *by_args)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < line->count; i++) {
        line->start_ps[kept] = line->start_ps[i];
        line->duration_ps[kept] = line->duration_ps[i];
        line->args[kept] = line->args[i];
        line->kind[kept] = line->kind[i];
        line->marks[kept] = line->marks[i];
        kept += id_map_get(by_args, line->args[i]) == NO_INDEX;
    }
    line->count = kept;
}

/* Work on a device without a label goes to the rank that launched it. Every rank may have called
 * its device 0, so that is decided for each kernel. */
static void place_devices(rank_split *split, uint32_t wanted)
{
    host_builder *builder = split->builder;
    track *tracks = builder->trace->tracks.items;
    const launch_point *points = builder->launches.items;
    id_map launches = {0};
    id_map foreign = {0};
    id_map devices = {0};
    for (uint32_t i = 0; i < builder->launches.count; i++) {
        uint32_t rank = split->rank_of[tracks[points[i].track].process];
        if (rank != NO_INDEX && track_is_thread(&tracks[points[i].track])) {
            builder->failed |= !id_map_put(&launches, id_mix(points[i].correlation, rank), i);
        }
    }
    for (size_t i = 0; i < builder->launches.count; i++) {
        const track *line = &tracks[points[i].track];
        uint32_t rank = track_is_stream(line) && split->rank_of[line->process] == NO_INDEX
                            ? launching_rank(split, &launches, &points[i])
                            : NO_INDEX;
        if (rank != NO_INDEX && id_map_get(&devices, line->process) != wanted) {
            builder->failed |= !id_map_put(&devices, line->process, rank);
        }
        if (rank != NO_INDEX && rank != wanted) {
            builder->failed |= !id_map_put(&foreign, points[i].args, 0);
        }
    }
    for (size_t i = 0; i < builder->trace->tracks.count; i++) {
        uint32_t rank = id_map_get(&devices, tracks[i].process);
        if (rank != NO_INDEX) {
            split->rank_of[tracks[i].process] = rank;
            remove_events(&tracks[i], &foreign);
        }
    }
    id_map_release(&launches);
    id_map_release(&foreign);
    id_map_release(&devices);
}

/* What belongs to no rank goes to the first. */
static bool is_kept(const rank_split *split, uint32_t process_index, uint32_t wanted)
{
    uint32_t rank = split->rank_of[process_index];
    return (rank == NO_INDEX ? 0 : rank) == wanted;
}

/* The others' tracks stay, empty, since events name tracks by index. */
static void drop_others(const rank_split *split, uint32_t wanted)
{
    host_builder *builder = split->builder;
    host_trace *trace = builder->trace;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        track *line = &trace->tracks.items[i];
        if (!is_kept(split, line->process, wanted)) {
            void *columns[] = {line->start_ps, line->duration_ps, line->args, line->kind,
                               line->marks};
            for (size_t j = 0; j < ARRAY_COUNT(columns); j++) {
                storage_free(columns[j]);
            }
            *line = (track){line->id, line->name, line->process, TRACK_DERIVED};
            trace->processes.items[line->process].device = 0;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < trace->flow_points.count; i++) {
        flow_point point = trace->flow_points.items[kept] = trace->flow_points.items[i];
        kept += is_kept(split, trace->tracks.items[point.track].process, wanted);
    }
    trace->flow_points.count = kept;
    kept = 0;
    for (size_t i = 0; i < trace->counters.count; i++) {
        if (is_kept(split, trace->counters.items[i].process, wanted)) {
            trace->counters.items[kept++] = trace->counters.items[i];
        } else {
            column_release(&trace->counters.items[i].samples);
        }
    }
    trace->counters.count = kept;
    kept = 0;
    /* A merged file has one rank's "distributedInfo" at most. */
    for (size_t i = 0; i < trace->environment.count; i++) {
        fact one = trace->environment.items[kept] = trace->environment.items[i];
        kept += !span_is(names_get(&trace->names, one.key), "rank");
    }
    trace->environment.count = kept;
}

void merged_ranks_note_split(host_builder *builder, span name, size_t count)
{
    /* Copied, since `name` may lie in the table of names, which a new fact moves. */
    char text[256];
    text_copy(text, sizeof text, name);
    host_add_fact(builder, NO_INDEX, SPAN(FACT_MERGED_NAME), span_of(text));
    snprintf(text, sizeof text, "%zu", count);
    host_add_fact(builder, NO_INDEX, SPAN(FACT_MERGED_COUNT), span_of(text));
}

void merged_ranks_keep(host_builder *builder)
{
    uint32_t wanted = builder->wanted_rank;
    host_trace *trace = builder->trace;
    rank_split split = {builder, calloc(trace->processes.count + 1, sizeof *split.rank_of)};
    name_id *labels = calloc(trace->processes.count + 1, sizeof *labels);
    builder->failed |= split.rank_of == NULL || labels == NULL;
    if (!builder->failed) {
        split_by_labels(&split, labels);
    }
    if (!builder->failed && split.count < 2) {
        split_by_steps(&split);
    }
    if (split.has_too_many) {
        host_warn(builder, "the file holds over %d ranks, which are shown as one host",
                  MAX_MERGED_RANKS);
    } else if (split.count > 1 && wanted < split.count) {
        place_devices(&split, wanted);
        drop_others(&split, wanted);
        merged_ranks_note_split(builder, names_get(&trace->names, split.names[wanted]),
                                split.count);
        /* The first rank has given the file's warnings. */
        trace->warnings.count = wanted == 0 ? trace->warnings.count : 0;
    }
    free(labels);
    free(split.rank_of);
}
