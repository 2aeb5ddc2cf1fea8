#include "history/as_trace.h"

#include "history/attempts.h"
#include "model/host_builder.h"

#include <math.h>
#include <stdlib.h>

enum { TRAINING_THREAD = 1, CLASSES = RUN_PART_EVAL + 1 };

#define LONGEST_TRACE_NS ((double)TIME_LIMIT_PS / PS_PER_NS / 4)
#define LEAST_SAMPLE_PS (10 * PS_PER_MS)

/* A stretch of the trace, and the time of the run that it stands for. */
typedef struct laid_piece {
    int64_t end_ps;
    int64_t unix_ns;
    const run_worker *worker;
    int64_t part;
} laid_piece;

typedef struct layout {
    const rank_plan *plan;
    laid_trace *out;
    host_builder builder;
    uint32_t process;
    uint32_t scopes;
    uint32_t part_kinds[PART_OTHER];
    uint32_t step_kind;
    uint32_t eval_kind;
    uint32_t state_kinds[THREAD_STATE_COUNT];
    id_map frame_kinds;
    double steps_in_one;
    int64_t now_ps;
    ARRAY_OF(laid_piece) pieces;
    uint64_t random;
} layout;

static uint32_t add_kind(layout *work, span name, step_part part)
{
    return host_add_kind(&work->builder,
                         (event_kind){.name = names_add(&work->out->trace.names, name),
                                      .role = ROLE_SCOPE,
                                      .part = part});
}

static uint32_t add_track(layout *work, int64_t id, track_role role, const char *name)
{
    host_trace *trace = &work->out->trace;
    uint32_t index = host_add_track(&work->builder, work->process, id, role);
    if (index != NO_INDEX) {
        trace->tracks.items[index].name = names_add(&trace->names, span_of(name));
        trace->tracks.items[index].is_ours = true;
    }
    return index;
}

static void add_event(layout *work, uint32_t line, uint32_t kind, int64_t start_ps, int64_t end_ps,
                      event_marks marks)
{
    work->builder.failed =
        work->builder.failed || !track_push(&work->out->trace.tracks.items[line], start_ps,
                                            end_ps - start_ps, kind, 0, marks);
}

static void add_marker(layout *work, uint32_t kind, int64_t number, int64_t length_ps)
{
    add_event(work, work->scopes, kind, work->now_ps, work->now_ps + length_ps, MARK_STEP);
    work->builder.failed |= !array_push(&work->out->numbers, number);
}

static void advance(layout *work, laid_piece piece, int64_t length_ps)
{
    piece.end_ps = work->now_ps += length_ps;
    work->builder.failed |= length_ps > 0 && !array_push(&work->pieces, piece);
}

/* `scale` turns the slice's nanoseconds into one step's picoseconds. */
static void lay_step(layout *work, const run_slice *slice, laid_piece piece, int64_t number,
                     double scale)
{
    static const step_part ORDER[] = {PART_COMPUTE, PART_COMMUNICATION, PART_COMPILE, PART_INPUT,
                                      PART_CHECKPOINT};
    int64_t length_ps =
        (int64_t)(scale * (double)MAX_OF(stretch_ns(slice->time) - slice->eval_ns, 0)) + 1;
    int64_t marked_ps = MIN_OF((int64_t)(scale * (double)slice->marked_ns) + 1, length_ps);
    int64_t marked_end_ps = work->now_ps + marked_ps;
    int64_t end_ps = work->now_ps + length_ps;
    add_marker(work, work->step_kind, number, marked_ps);
    for (size_t i = 0; i < ARRAY_COUNT(ORDER); i++) {
        double part_ps = scale * (double)slice->part_ns[ORDER[i]];
        int64_t until_ps = work->now_ps + (int64_t)fmin(part_ps, (double)(end_ps - work->now_ps));
        piece.part = ORDER[i];
        while (work->now_ps < until_ps) {
            int64_t edge_ps =
                work->now_ps < marked_end_ps ? MIN_OF(until_ps, marked_end_ps) : until_ps;
            add_event(work, work->scopes, work->part_kinds[ORDER[i]], work->now_ps, edge_ps, 0);
            advance(work, piece, edge_ps - work->now_ps);
        }
    }
    piece.part = PART_OTHER;
    advance(work, piece, MAX_OF(end_ps - work->now_ps, 0));
}

static void lay_evaluation(layout *work, const run_worker *worker, const run_slice *slice,
                           double share)
{
    double count = fmin(fmax(round((double)slice->eval_steps * share), 1), 1000);
    int64_t length_ps = (int64_t)((double)slice->eval_ns * share / count * PS_PER_NS);
    for (int64_t i = 0; i < (int64_t)count && length_ps > 0; i++) {
        add_marker(work, work->eval_kind, i, length_ps);
        advance(work, (laid_piece){0, slice->time.end_ns - 1, worker, RUN_PART_EVAL}, length_ps);
    }
}

/* What a framework's profiler cost is taken out of every part alike. */
static void lay_slice(layout *work, const run_worker *worker, const run_slice *slice)
{
    if (slice->steps == 0) {
        lay_evaluation(work, worker, slice, 1 / work->steps_in_one);
        return;
    }
    double steps = (double)slice->steps;
    double count = fmax(round(steps / work->steps_in_one), 1);
    double length_ns = fmax((double)(stretch_ns(slice->time) - slice->eval_ns), 1);
    double scale = PS_PER_NS / steps * fmax(1 - (double)slice->profiler_ns / length_ns, 0);
    double numbers = fmin(fmax((double)slice->last_step - (double)slice->first_step, 0), 1e15);
    work->out->is_averaged |= slice->steps > 1;
    lay_evaluation(work, worker, slice, count / steps);
    for (int64_t i = 0; i < (int64_t)count && !work->builder.failed; i++) {
        double share = ((double)i + 0.5) / count;
        laid_piece piece = {
            0, slice->time.start_ns + (int64_t)(share * (double)stretch_ns(slice->time)), worker};
        lay_step(work, slice, piece, slice->first_step + (int64_t)(share * (numbers + 0.999)),
                 scale);
    }
}

static bool is_wanted(const rank_plan *plan, const run_slice *slice, bool *was_wanted)
{
    if (plan->range.is_set && slice->steps > 0) {
        *was_wanted =
            slice->last_step >= plan->range.first && slice->first_step <= plan->range.last;
    }
    return !plan->range.is_set || *was_wanted;
}

/* Only counts, unless `steps_in_one` is known. */
static void lay_worker(layout *work, const run_worker *worker, double *steps, double *time_ns)
{
    run_slice sum = {0};
    bool was_wanted = false;
    for (size_t i = run_warm_up_slices(worker); i < worker->slices.count; i++) {
        const run_slice *slice = &worker->slices.items[i];
        if (!is_wanted(work->plan, slice, &was_wanted)) {
            continue;
        }
        *steps += (double)(slice->steps + slice->eval_steps);
        *time_ns += (double)(stretch_ns(slice->time) + slice->eval_ns);
        if (work->steps_in_one == 0) {
            continue;
        }
        if (sum.time.end_ns != slice->time.start_ns) {
            sum = (run_slice){0};
        }
        run_slice_add(&sum, slice);
        /* What follows the last whole group would weigh too much as a group of its own. */
        if ((double)sum.steps >= work->steps_in_one ||
            (sum.steps == 0 && (work->steps_in_one == 1 || i + 1 == worker->slices.count) &&
             sum.part_ns[PART_CHECKPOINT] + sum.part_ns[PART_COMPILE] == 0)) {
            lay_slice(work, worker, &sum);
            sum = (run_slice){0};
        }
    }
}

static double next_random(layout *work)
{
    work->random = work->random * UINT64_C(6364136223846793005) + 1;
    return (double)(work->random >> 11) / (double)(UINT64_C(1) << 53);
}

/* One of the stacks that were seen then, in proportion to their time. `turn` is from 0 to 1. NULL
 * for the share of the time in which a thread beside the training one had none. */
static const run_stack *choose_stack(const laid_piece *piece, thread_role role, double turn)
{
    const run_stack *stacks = piece->worker->stacks.items;
    size_t count = piece->worker->stacks.count;
    size_t first = 0;
    for (size_t high = count; first < high;) {
        size_t middle = (first + high) / 2;
        bool is_earlier = stacks[middle].time.end_ns <= piece->unix_ns;
        first = is_earlier ? middle + 1 : first;
        high = is_earlier ? high : middle;
    }
    int64_t part = role == THREAD_TRAINING ? piece->part : PART_OTHER;
    double total_ns = 0;
    double left_ns = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = first; i < count && stacks[i].time.start_ns == stacks[first].time.start_ns;
             i++) {
            double time_ns =
                stacks[i].role == role && stacks[i].part == part ? (double)stacks[i].sampled_ns : 0;
            total_ns += time_ns;
            left_ns -= time_ns;
            if (pass == 1 && left_ns < 0) {
                return &stacks[i];
            }
        }
        bool may_be_idle = role != THREAD_TRAINING && first < count;
        left_ns = turn * fmax(total_ns, may_be_idle ? (double)stretch_ns(stacks[first].time) : 0);
    }
    return NULL;
}

static void add_sample(layout *work, uint32_t line, const run_stack *stack, int64_t start_ps,
                       int64_t end_ps)
{
    const stack_log *frames = &work->plan->run->frames;
    uint32_t nodes[WALK_MAX_DEPTH];
    size_t depth = stack_log_list_nodes(frames, (uint32_t)stack->frame, nodes);
    for (size_t i = 0; i < depth; i++) {
        name_id name = frames->nodes.items[nodes[i]].name;
        uint32_t kind = id_map_get(&work->frame_kinds, name);
        if (kind == NO_INDEX) {
            kind = add_kind(work, names_get(&frames->names, name), PART_OTHER);
            work->builder.failed |= !id_map_put(&work->frame_kinds, name, kind);
        }
        add_event(work, line, kind, start_ps, end_ps, 0);
    }
    add_event(work, line, work->state_kinds[stack->state], start_ps, end_ps, 0);
}

/* Intervals vary, so that samples cannot fall in step with the steps. Turns follow the golden
 * ratio, which spreads them evenly however few they are. */
static void lay_samples(layout *work, thread_role role)
{
    static const char *const NAMES[THREAD_ROLE_COUNT] = {STACKS_MAIN_THREAD STACKS_TRACK,
                                                         "other threads" STACKS_TRACK,
                                                         STACKS_CHILD "processes" STACKS_TRACK};
    double samples = (double)work->plan->most_samples / (role == THREAD_TRAINING ? 1 : 4);
    double interval_ps = fmax((double)work->now_ps / samples, LEAST_SAMPLE_PS / work->steps_in_one);
    double turns[CLASSES] = {0};
    uint32_t line = NO_INDEX;
    const laid_piece *piece = work->pieces.items;
    for (int64_t start_ps = 0, end_ps = 0; start_ps < work->now_ps && !work->builder.failed;
         start_ps = end_ps) {
        end_ps =
            MIN_OF(start_ps + 1 + (int64_t)(interval_ps * (0.5 + next_random(work))), work->now_ps);
        while (piece->end_ps <= start_ps) {
            piece++;
        }
        double *turn = &turns[piece->part];
        *turn = fmod(*turn + 0.6180339887498949, 1);
        const run_stack *stack = choose_stack(piece, role, *turn);
        if (stack != NULL && line == NO_INDEX) {
            line = add_track(work, STACKS_LINE_ID_BASE + TRAINING_THREAD + role, TRACK_STACKS,
                             NAMES[role]);
        }
        if (stack != NULL) {
            add_sample(work, line, stack, start_ps, end_ps);
        }
    }
}

static void begin(layout *work, const worker_facts *facts)
{
    work->builder.failed = !array_push(&work->out->trace.sources, (source){0});
    work->process = host_add_process(&work->builder, facts->pid, span_of(facts->name));
    work->scopes = add_track(work, SCOPES_LINE_ID_BASE + TRAINING_THREAD, TRACK_THREAD, "steps");
    for (step_part part = 0; part < PART_OTHER; part++) {
        work->part_kinds[part] = add_kind(work, span_of(step_part_name(part)), part);
    }
    for (thread_state state = 0; state < THREAD_STATE_COUNT; state++) {
        work->state_kinds[state] = add_kind(work, span_of(thread_state_name(state)), PART_OTHER);
    }
    work->step_kind = add_kind(work, span_of(facts->step_name), PART_OTHER);
    work->eval_kind = add_kind(work, SPAN("eval"), PART_OTHER);
    if (facts->has_accelerator != 0) {
        host_add_fact(&work->builder, NO_INDEX, SPAN(FACT_ACCELERATOR), SPAN("yes"));
    }
    if (facts->framework[0] != '\0') {
        host_add_fact(&work->builder, NO_INDEX, SPAN(FACT_FRAMEWORK), span_of(facts->framework));
    }
}

bool rank_as_trace(const rank_plan *plan, laid_trace *out)
{
    layout work = {plan, out, {&out->trace, "history"}};
    begin(&work, &plan->workers[plan->worker_count - 1]->facts);
    for (int pass = 0; pass < 2 && !work.builder.failed; pass++) {
        double steps = 0;
        double time_ns = 0;
        for (size_t i = 0; i < plan->worker_count; i++) {
            lay_worker(&work, plan->workers[i], &steps, &time_ns);
        }
        work.steps_in_one =
            ceil(fmax(fmax(steps / (double)plan->most_steps, time_ns / LONGEST_TRACE_NS), 1));
    }
    for (thread_role role = 0; role < THREAD_ROLE_COUNT && !work.builder.failed; role++) {
        lay_samples(&work, role);
    }
    bool done = host_builder_finish(&work.builder, NULL) == STEPSCOPE_OK;
    host_builder_release(&work.builder);
    id_map_release(&work.frame_kinds);
    free(work.pieces.items);
    return done;
}

void laid_trace_release(laid_trace *laid)
{
    host_release(&laid->trace);
    free(laid->numbers.items);
}
