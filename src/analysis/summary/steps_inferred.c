#include "analysis/summary/steps_inferred.h"

#include "analysis/summary/optimizer_steps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Better evidence comes later. */
typedef enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_ANY_EVENT,
    EVIDENCE_SCOPE,
    EVIDENCE_JAX_CALL,
    EVIDENCE_DEVICE_PROGRAM,
    EVIDENCE_JAX_STEP_CALL,
    EVIDENCE_OPTIMIZER,
    EVIDENCE_KERAS,
} evidence;

/* The occurrences of one kind on one track, leaving out those inside another. */
typedef struct repetition {
    uint32_t track;
    uint32_t kind;
    uint32_t count;
    uint32_t next; /* The kind that the track has next for the first time, or NO_INDEX. */
    evidence strength;
    double total_ps;
    int64_t first_ps;
    int64_t end_ps;
} repetition;

/* These repeat with a model's layers, many times in a step. */
static bool is_part_of_a_model(span name)
{
    return span_starts_with(name, "aten::") || span_starts_with(name, "autograd::") ||
           span_starts_with(name, "torch/") || span_contains(name, "/torch/") ||
           span_starts_with(name, "<built-in") || span_contains(name, "Backward") ||
           span_ends_with(name, "): forward");
}

static evidence evidence_of(const host_trace *trace, const track *line, const event_kind *kind)
{
    span name = names_get(&trace->names, kind->name);
    if (line->role == TRACK_PROGRAMS) {
        return EVIDENCE_DEVICE_PROGRAM;
    }
    if (span_ends_with(name, "_step_on_iterator") || span_is(name, "train_function") ||
        span_is(name, "test_function") || span_is(name, "predict_function")) {
        return EVIDENCE_KERAS;
    }
    if (span_starts_with(name, "Optimizer.step#") && kind->role != ROLE_BOOKKEEPING) {
        return EVIDENCE_OPTIMIZER;
    }
    if (span_starts_with(name, "PjitFunction(")) {
        bool is_telling = span_contains(name, "step") || span_contains(name, "train") ||
                          span_contains(name, "update");
        return is_telling ? EVIDENCE_JAX_STEP_CALL : EVIDENCE_JAX_CALL;
    }
    if (kind->role != ROLE_SCOPE && is_part_of_a_model(name)) {
        return EVIDENCE_NONE;
    }
    if (kind->role == ROLE_SCOPE || kind->role == ROLE_PYTHON) {
        return EVIDENCE_SCOPE;
    }
    return kind->role == ROLE_OP || kind->role == ROLE_RUNTIME ? EVIDENCE_ANY_EVENT : EVIDENCE_NONE;
}

static int compare_reals(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_of(const double *values, size_t count, double *scratch)
{
    memcpy(scratch, values, count * sizeof *values);
    qsort(scratch, count, sizeof *scratch, compare_reals);
    return scratch[(count - 1) / 2];
}

/* The passes of a loop are alike: from one start to the next, most take about as long and hold
 * about as many events, and those passes are not dwarfed by the rest. Judged by the last few
 * hundred. */
static bool repeats_like_a_loop(const track *line, const repetition *found)
{
    enum { SAMPLE = 256 };
    double lengths[SAMPLE];
    double events[SAMPLE];
    double scratch[SAMPLE];
    size_t passes = 0;
    uint32_t previous = NO_INDEX;
    for (uint32_t i = track_first_from(line, found->first_ps); i < line->count; i++) {
        if (line->kind[i] != found->kind ||
            (previous != NO_INDEX && line->start_ps[i] < event_end_ps(line, previous))) {
            continue;
        }
        if (previous != NO_INDEX) {
            lengths[passes % SAMPLE] = (double)(line->start_ps[i] - line->start_ps[previous]);
            events[passes++ % SAMPLE] = i - previous;
        }
        previous = i;
    }
    size_t count = MIN_OF(passes, SAMPLE);
    if (count == 0) {
        return false;
    }
    double usual_ps = median_of(lengths, count, scratch);
    double usual_events = median_of(events, count, scratch);
    size_t alike = 0;
    double alike_ps = 0;
    double all_ps = 0;
    for (size_t i = 0; i < count; i++) {
        bool is_alike = fmax(lengths[i], usual_ps) <= 4 * fmin(lengths[i], usual_ps) &&
                        fmax(events[i], usual_events) <= 2 * fmin(events[i], usual_events) + 2;
        alike += is_alike;
        alike_ps += is_alike ? lengths[i] : 0;
        all_ps += lengths[i];
    }
    return 3 * alike >= 2 * count && alike_ps >= all_ps / 10;
}

static bool is_convincing(const repetition *found, const host_trace *trace)
{
    if (found->count == 0 || found->strength >= EVIDENCE_OPTIMIZER) {
        return found->count > 0;
    }
    /* Its repeats must span much of the capture, or it is a loop within a step. */
    double capture_ps = (double)(trace->facts.end_ps - trace->facts.begin_ps);
    double spanned_ps = (double)(found->end_ps - found->first_ps);
    if (found->strength >= EVIDENCE_JAX_CALL) {
        /* These calls only queue the work, so they need not be regular. Stopping JAX's tracer can
         * take most of a capture. */
        return found->count >= 2 &&
               (found->strength == EVIDENCE_JAX_STEP_CALL || spanned_ps >= capture_ps / 20 ||
                (found->count >= 3 &&
                 repeats_like_a_loop(&trace->tracks.items[found->track], found)));
    }
    return found->strength != EVIDENCE_NONE && found->count >= 3 && spanned_ps >= capture_ps / 4 &&
           found->total_ps >= spanned_ps / 10 && found->total_ps > 0 &&
           repeats_like_a_loop(&trace->tracks.items[found->track], found);
}

/* `by_kind` has room for every kind, and holds what earlier tracks left there. */
static void search_track(const host_trace *trace, uint32_t index, repetition *by_kind,
                         repetition *best)
{
    const track *line = &trace->tracks.items[index];
    uint32_t first = NO_INDEX;
    uint32_t *link = &first;
    for (uint32_t i = 0; i < line->count; i++) {
        repetition *found = &by_kind[line->kind[i]];
        if (found->track != index) {
            *found = (repetition){index, line->kind[i], .next = NO_INDEX,
                                  .first_ps = line->start_ps[i], .end_ps = INT64_MIN};
            found->strength = evidence_of(trace, line, event_kind_of(trace, line, i));
            *link = found->kind;
            link = &found->next;
        }
        if (line->start_ps[i] >= found->end_ps && (line->marks[i] & MARK_CUT) == 0) {
            found->count++;
            found->total_ps += (double)line->duration_ps[i];
            found->end_ps = event_end_ps(line, i);
        }
        if ((line->marks[i] & MARK_XLA_OP) != 0) {
            found->strength = MIN_OF(found->strength, EVIDENCE_ANY_EVENT);
        }
    }
    for (uint32_t kind = first; kind != NO_INDEX; kind = by_kind[kind].next) {
        const repetition *found = &by_kind[kind];
        bool is_better = found->strength != best->strength ? found->strength > best->strength
                                                           : found->total_ps > best->total_ps;
        if (is_better && is_convincing(found, trace)) {
            *best = *found;
        }
    }
}

static bool add_occurrences(const track *line, const repetition *best, host_summary *out)
{
    int64_t end_ps = INT64_MIN;
    for (uint32_t i = 0; i < line->count; i++) {
        if (line->kind[i] == best->kind && line->start_ps[i] >= end_ps &&
            (line->marks[i] & MARK_CUT) == 0) {
            end_ps = event_end_ps(line, i);
            step found = {(int64_t)out->steps.count, line->start_ps[i], line->duration_ps[i]};
            if (!column_push(&out->steps, found)) {
                return false;
            }
        }
    }
    return true;
}

/* The last step has no next one, so it is given the mean length, as far as the capture goes. */
static void stretch_to_next_start(const host_trace *trace, host_summary *out)
{
    step *steps = out->steps.items;
    size_t last = out->steps.count - 1;
    for (size_t i = 0; i < last; i++) {
        steps[i].duration_ps = steps[i + 1].start_ps - steps[i].start_ps;
    }
    int64_t mean_ps = (steps[last].start_ps - steps[0].start_ps) / (int64_t)MAX_OF(last, 1);
    int64_t room_ps = trace->facts.end_ps - steps[last].start_ps;
    steps[last].duration_ps = MAX_OF(steps[last].duration_ps, MIN_OF(mean_ps, room_ps));
}

static uint32_t count_between(const track *line, int64_t start_ps, int64_t end_ps)
{
    return track_first_from(line, end_ps) - track_first_from(line, start_ps);
}

/* The first step starts with the thread's first op. It is whole if it has as many events as the
 * second, give or take a tenth. */
static void stretch_from_previous_end(const host_trace *trace, const track *line, host_summary *out)
{
    step *steps = out->steps.items;
    uint32_t first = 0;
    while (event_role_of(trace, line, first) != ROLE_OP &&
           line->start_ps[first] < steps[0].start_ps &&
           event_part_of(trace, line, first) == PART_OTHER) {
        first++;
    }
    int64_t start_ps = line->start_ps[first];
    for (size_t i = 0; i < out->steps.count; i++) {
        int64_t end_ps = steps[i].start_ps + steps[i].duration_ps;
        steps[i].start_ps = start_ps;
        steps[i].duration_ps = end_ps - start_ps;
        start_ps = end_ps;
    }
    if (out->steps.count > 1 && count_between(line, steps[0].start_ps, steps[1].start_ps) <
                                    0.9 * count_between(line, steps[1].start_ps,
                                                        steps[1].start_ps + steps[1].duration_ps)) {
        steps[0].cut = STEP_BEGAN_EARLIER;
    }
}

static bool cut_steps(const host_trace *trace, const repetition *best, host_summary *out)
{
    const track *line = &trace->tracks.items[best->track];
    if (!add_occurrences(line, best, out)) {
        return false;
    }
    name_id name = trace->kinds.items[best->kind].name;
    const char *how = "each %s is a step";
    if (best->strength == EVIDENCE_OPTIMIZER) {
        how = "a step ends with each %s";
        if (!optimizer_steps_join(trace, line, out)) {
            return false;
        }
        how = out->steps.count == best->count ? how : "a step ends with the last %s of each pass";
        stretch_from_previous_end(trace, line, out);
    } else if (best->strength != EVIDENCE_KERAS &&
               best->total_ps < 0.9 * (double)(best->end_ps - best->first_ps)) {
        how = "a step starts with each %s";
        stretch_to_next_start(trace, out);
    }
    summary_series series = {summary_adopt(out, trace, name), 0};
    series.inferred_from = names_format(&out->names, how, names_text(&trace->names, name));
    return column_push(&out->series, series);
}

bool steps_infer(const host_trace *trace, host_summary *out, bool *runs_steps)
{
    repetition *by_kind = storage_resize(NULL, 0, trace->kinds.count * sizeof *by_kind);
    if (by_kind == NULL) {
        return false;
    }
    memset(by_kind, 0xff, trace->kinds.count * sizeof *by_kind);
    repetition best = {0};
    for (uint32_t i = 0; i < trace->tracks.count; i++) {
        track_role role = trace->tracks.items[i].role;
        if (role == TRACK_THREAD || role == TRACK_PROGRAMS) {
            search_track(trace, i, by_kind, &best);
        }
    }
    storage_free(by_kind);
    if (best.count == 0) {
        return true;
    }
    runs_steps[best.track] = true;
    return cut_steps(trace, &best, out);
}
