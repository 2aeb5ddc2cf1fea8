#include "analysis/summary/stack_tree.h"

#include "analysis/summary/frame_traits.h"

#include <stdlib.h>

/* A function that is on this share of the training thread's stacks holds its loop. */
#define LOOP_SHARE 0.95

enum { MAX_DEPTH = 1024 };

typedef struct tree_reading {
    const host_trace *trace;
    host_summary *out;
    span package;
    id_map frame_by_parent_and_kind;
} tree_reading;

static int64_t thread_id_of(const track *line)
{
    return line->id & STACKS_THREAD_ID_MASK;
}

const track *stack_tree_scopes_of(const host_trace *trace, const read_thread *thread)
{
    for (size_t i = 0; i < trace->tracks.count && thread->role != THREAD_OF_CHILD; i++) {
        const track *line = &trace->tracks.items[i];
        if (line->role == TRACK_THREAD &&
            line->id == SCOPES_LINE_ID_BASE + thread_id_of(thread->line)) {
            return line;
        }
    }
    return NULL;
}

/* A script that runs as `python -m package.task` may be installed, as on Vertex AI. */
static span package_of_script(const host_trace *trace, const track *line)
{
    frame_name frame;
    for (uint32_t i = 0; i < line->count && frame_name_parse(event_name(trace, line, i), &frame);
         i++) {
        if (!span_contains(frame.file, "runpy")) {
            bool is_script = i > 0 && span_is(frame.function, "<module>") &&
                             frame_traits_of(&frame, SPAN("")) == 0 &&
                             !span_contains(frame.file, "/ipykernel") &&
                             !span_contains(frame.file, "/torch/");
            return is_script ? package_folder_of(frame.file) : SPAN("");
        }
    }
    return SPAN("");
}

/* NO_INDEX without memory. */
static uint32_t frame_of(tree_reading *work, uint32_t parent, uint32_t kind)
{
    host_summary *out = work->out;
    name_id name = work->trace->kinds.items[kind].name;
    uint32_t index = id_map_get(&work->frame_by_parent_and_kind, id_pair(parent, name));
    if (index != NO_INDEX) {
        return index;
    }
    frame_name parts = {names_get(&work->trace->names, name), SPAN("<unknown>")};
    (void)frame_name_parse(parts.function, &parts);
    stack_frame frame = {names_add(&out->names, parts.function), names_add(&out->names, parts.file),
                         parts.line, parent, frame_traits_of(&parts, work->package)};
    index = (uint32_t)out->frames.count;
    return column_push(&out->frames, frame) &&
                   id_map_put(&work->frame_by_parent_and_kind, id_pair(parent, name), index)
               ? index
               : NO_INDEX;
}

static bool read_samples(tree_reading *work, read_thread *thread)
{
    const track *line = thread->line;
    struct {
        uint32_t event;
        uint32_t frame;
    } open[MAX_DEPTH];
    size_t depth = 0;
    for (uint32_t i = 0; i < line->count; i++) {
        while (depth > 0 && open[depth - 1].event != line->parent[i]) {
            depth--;
        }
        uint32_t caller = depth == 0 ? NO_INDEX : open[depth - 1].frame;
        thread_state state = thread_state_named(event_name(work->trace, line, i));
        if (state < THREAD_STATE_COUNT && caller != NO_INDEX && line->duration_ps[i] > 0) {
            read_sample sample = {line->start_ps[i], line->duration_ps[i], caller, state};
            if (!column_push(&thread->samples, sample)) {
                return false;
            }
        } else if (state == THREAD_STATE_COUNT && depth < MAX_DEPTH) {
            open[depth].event = i;
            if ((open[depth++].frame = frame_of(work, caller, line->kind[i])) == NO_INDEX) {
                return false;
            }
        }
    }
    return true;
}

/* The one that takes the steps, or else the main thread. */
static read_thread *find_training_thread(stack_tree *tree, const host_trace *trace,
                                         const bool *runs_steps)
{
    read_thread *main_thread = NULL;
    read_thread *stepping = NULL;
    id_map step_threads = {0};
    for (size_t i = 0; i < trace->tracks.count; i++) {
        if (runs_steps[i]) {
            (void)id_map_put(&step_threads, (uint64_t)thread_id_of(&trace->tracks.items[i]), 0);
        }
    }
    for (size_t i = 0; i < tree->threads.count; i++) {
        read_thread *thread = &tree->threads.items[i];
        if (span_starts_with(names_get(&trace->names, thread->line->name), STACKS_MAIN_THREAD)) {
            main_thread = thread;
        }
        if (id_map_get(&step_threads, (uint64_t)thread_id_of(thread->line)) != NO_INDEX &&
            (stepping == NULL || thread == main_thread)) {
            stepping = thread;
        }
    }
    id_map_release(&step_threads);
    return stepping != NULL ? stepping : main_thread;
}

/* A call is a function with its callers, whatever their lines. */
typedef struct call_total {
    uint32_t call; /* The first frame of the same call. */
    double time_ps;
    double training_ps; /* With the model's forward, backward or update below it. */
} call_total;

static bool find_calls(const host_summary *out, call_total *calls)
{
    id_map by_parent_and_function = {0};
    bool done = true;
    for (uint32_t i = 0; i < out->frames.count && done; i++) {
        const stack_frame *frame = &out->frames.items[i];
        uint32_t caller = frame->parent == NO_INDEX ? NO_INDEX : calls[frame->parent].call;
        uint64_t key = id_mix(id_pair(frame->function, frame->file), caller);
        calls[i].call = MIN_OF(id_map_get(&by_parent_and_function, key), i);
        done = id_map_put(&by_parent_and_function, key, calls[i].call);
    }
    id_map_release(&by_parent_and_function);
    return done;
}

static bool mark_loops(const read_thread *training, host_summary *out)
{
    call_total *calls = calloc(out->frames.count + 1, sizeof *calls);
    bool done = calls != NULL && find_calls(out, calls);
    double all_ps = 0;
    for (size_t i = 0; i < training->samples.count && done; i++) {
        const read_sample *sample = &training->samples.items[i];
        bool trains = false;
        bool may_train =
            stack_frame_with(out->frames.items, sample->frame, FRAME_CALLBACK) == NO_INDEX;
        all_ps += (double)sample->duration_ps;
        for (uint32_t at = sample->frame; at != NO_INDEX; at = out->frames.items[at].parent) {
            calls[calls[at].call].time_ps += (double)sample->duration_ps;
            calls[calls[at].call].training_ps += trains ? (double)sample->duration_ps : 0;
            trains |= may_train && (out->frames.items[at].traits & FRAME_TRAINS) != 0;
        }
    }
    for (size_t i = 0; i < out->frames.count && done; i++) {
        const call_total *call = &calls[calls[i].call];
        out->frames.items[i].traits |=
            (call->time_ps >= LOOP_SHARE * all_ps ? FRAME_LOOP : 0) |
            (call->training_ps > (1 - LOOP_SHARE) * call->time_ps ? FRAME_LOOP | FRAME_CALLS_MODEL
                                                                  : 0);
    }
    free(calls);
    return done;
}

bool stack_tree_read(stack_tree *tree, const host_trace *trace, const bool *runs_steps,
                     host_summary *out)
{
    tree_reading work = {trace, out};
    bool done = true;
    for (size_t i = 0; i < trace->tracks.count && done; i++) {
        const track *line = &trace->tracks.items[i];
        span name = names_get(&trace->names, line->name);
        if (line->role == TRACK_STACKS && line->count > 0) {
            thread_role role =
                span_starts_with(name, STACKS_CHILD) ? THREAD_OF_CHILD : THREAD_BESIDE;
            done = array_push(&tree->threads, (read_thread){line, role});
            if (span_starts_with(name, STACKS_MAIN_THREAD)) {
                work.package = package_of_script(trace, line);
            }
        }
    }
    for (size_t i = 0; i < tree->threads.count && done; i++) {
        done = read_samples(&work, &tree->threads.items[i]);
    }
    id_map_release(&work.frame_by_parent_and_kind);
    read_thread *training =
        done && tree->threads.count > 0 ? find_training_thread(tree, trace, runs_steps) : NULL;
    if (training == NULL || training->samples.count == 0) {
        return done;
    }
    training->role = THREAD_TRAINING;
    tree->training = training;
    return mark_loops(training, out);
}

void stack_tree_release(stack_tree *tree)
{
    for (size_t i = 0; i < tree->threads.count; i++) {
        column_release(&tree->threads.items[i].samples);
    }
    free(tree->threads.items);
    *tree = (stack_tree){0};
}
