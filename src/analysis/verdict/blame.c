#include "analysis/verdict/blame.h"

#include "analysis/common/stack_tally.h"

#define DEEPER_SHARE 0.7

/* The next function out that a sample counts for, or NO_INDEX. */
static uint32_t next_blamed(const stack_frame *frames, uint32_t frame)
{
    uint32_t caller = stack_users_frame(frames, frames[frame].parent);
    return caller == NO_INDEX || ((frames[frame].traits | frames[caller].traits) & FRAME_LOOP) != 0
               ? NO_INDEX
               : caller;
}

/* Where a callback runs the model, the model's own functions are not at fault. */
static uint32_t first_blamed(const stack_frame *frames, uint32_t frame)
{
    uint32_t callback = stack_frame_with(frames, frame, FRAME_CALLBACK);
    for (uint32_t at = frame; callback != NO_INDEX && at != callback; at = frames[at].parent) {
        frame = (frames[at].traits & FRAME_FORWARD) != 0 ? at : frame;
    }
    return stack_users_frame(frames, frame);
}

#define FOR_EACH_BLAMED(at, summary, samples)                                                      \
    for (uint32_t at = first_blamed((summary)->frames.items, (samples)->frame); (at) != NO_INDEX;  \
         (at) = next_blamed((summary)->frames.items, at))

/* Of those that have nearly the most, the one that spends most itself. */
static const tally_row *deepest_of_the_largest(const stack_tally *functions)
{
    double most_ps = 0;
    for (size_t i = 0; i < functions->rows.count; i++) {
        most_ps = fmax(most_ps, functions->rows.items[i].total_ps);
    }
    const tally_row *best = NULL;
    for (size_t i = 0; i < functions->rows.count; i++) {
        const tally_row *row = &functions->rows.items[i];
        if (row->total_ps >= DEEPER_SHARE * most_ps &&
            (best == NULL || row->own_ps > best->own_ps)) {
            best = row;
        }
    }
    return best;
}

static void find_line(const host_summary *summary, sample_weight *weigh, void *context,
                      tally_key function, stack_tally *lines, blame *out)
{
    double most_ps = 0;
    for (size_t i = 0; i < summary->stacks.count; i++) {
        const stack_total *samples = &summary->stacks.items[i];
        double time_ps = weigh(summary, samples, context);
        FOR_EACH_BLAMED(at, summary, samples)
        {
            tally_key key = tally_key_of_line(summary, at, 0);
            if (time_ps <= 0 || !span_equal(key.function, function.function) ||
                !span_equal(key.file, function.file)) {
                continue;
            }
            double line_ps = tally_row_of(lines, key)->own_ps += time_ps;
            out->frame = line_ps > most_ps ? at : out->frame;
            most_ps = out->line_ps = fmax(most_ps, line_ps);
            out->time_ps += time_ps;
            out->state_ps[samples->state] += time_ps;
            out->sample_count += samples->count * time_ps / samples->time_ps;
            break;
        }
    }
}

blame blame_find(verdict_search *search, const host_summary *summary, sample_weight *weigh,
                 void *context)
{
    blame found = {.frame = NO_INDEX};
    stack_tally functions = {0};
    stack_tally lines = {0};
    for (size_t i = 0; i < summary->stacks.count; i++) {
        const stack_total *samples = &summary->stacks.items[i];
        double time_ps = weigh(summary, samples, context);
        double own_ps = time_ps;
        found.all_ps += time_ps;
        FOR_EACH_BLAMED(at, summary, samples)
        {
            if (time_ps > 0) {
                tally_row *row = tally_row_of(&functions, tally_key_of_function(summary, at, 0));
                tally_add_total(row, samples, time_ps);
                row->own_ps += own_ps;
                own_ps = 0;
            }
        }
    }
    const tally_row *function = deepest_of_the_largest(&functions);
    if (function != NULL) {
        find_line(summary, weigh, context, function->key, &lines, &found);
    }
    search->failed |= functions.failed || lines.failed;
    tally_release(&functions);
    tally_release(&lines);
    return found;
}

void blame_place(finding *found, const host_summary *summary, uint32_t frame)
{
    const stack_frame *one = &summary->frames.items[frame];
    finding_place(found, function_plain_name(summary_name(summary, one->function)),
                  summary_name(summary, one->file), one->line);
}

place_text blame_describe(const host_summary *summary, uint32_t frame)
{
    const stack_frame *one = &summary->frames.items[frame];
    place_text place;
    snprintf(place.text, sizeof place.text, "%.*s, %.*s:%u",
             NAME_PRINT(summary_name(summary, one->function)),
             NAME_PRINT(span_after_last(summary_name(summary, one->file), '/')), one->line);
    return place;
}
