#include "sampler/process.h"

#include "sampler/kernel_thread.h"

#include <stdlib.h>

enum { SAMPLES_UNTIL_IDLE = 10 };

#define LONGEST_INTERVAL_NS (640 * NS_PER_MS)
#define LISTING_INTERVAL_NS NS_PER_SECOND

/* A frame of the thread's `stack`, as the history has it. */
typedef struct logged_frame {
    uint32_t node; /* Of the stack up to here; NO_INDEX if none of it is shown. */
    bool is_our_work;
    int64_t newest_code_ns; /* When the last of the functions up to here was found. */
} logged_frame;

struct sampled_thread {
    python_thread python;
    kernel_thread kernel;
    view_plan plan;
    uint64_t latest_key; /* Of its last stack. */
    raw_stack stack;     /* Its outer frames that are named, and have not moved since. */
    ARRAY_OF(logged_frame) logged;
    uint64_t generation; /* The history's, when `logged` was made. */
    uint32_t idle_count;
    uint32_t rounds_between;
    uint64_t next_round;
};

static void free_thread(sampled_thread *thread)
{
    if (thread != NULL) {
        kernel_thread_rest(&thread->kernel);
        free(thread->stack.items);
        free(thread->logged.items);
        free(thread);
    }
}

/* Takes it out of the list, or makes a new one. NULL if the kernel does not know it. */
static sampled_thread *take_thread(sampled_process *self, const python_thread *wanted,
                                   const python_thread *oldest)
{
    for (size_t i = 0; i < self->threads.count; i++) {
        sampled_thread *known = self->threads.items[i];
        if (known->python.state == wanted->state && known->python.pthread == wanted->pthread &&
            known->python.id == wanted->id && known->kernel.id != 0) {
            self->threads.items[i] = self->threads.items[--self->threads.count];
            return known;
        }
    }
    int id = kernel_thread_find(&self->memory, wanted, oldest);
    sampled_thread *added = id == 0 ? NULL : calloc(1, sizeof *added);
    if (added != NULL) {
        added->python = *wanted;
        added->kernel = (kernel_thread){self->memory.pid, id};
    }
    return added;
}

static void list_threads(sampled_process *self)
{
    python_thread found[WALK_MAX_THREADS];
    sampled_thread *kept[WALK_MAX_THREADS];
    size_t count = python_list_threads(&self->runtime, &self->memory, found);
    size_t kept_count = 0;
    for (size_t i = count; i-- > 0;) {
        kept[kept_count] = take_thread(self, &found[i], &found[count - 1]);
        kept_count += kept[kept_count] != NULL;
    }
    while (self->threads.count > 0) {
        free_thread(self->threads.items[--self->threads.count]);
    }
    for (size_t i = 0; i < kept_count; i++) {
        if (!array_push(&self->threads, kept[i])) {
            free_thread(kept[i]);
        }
    }
}

/* Gives the frames of the walker's stack their nodes, from depth `same` on. */
static bool log_frames(sampled_process *self, sampled_thread *thread, const sampling_round *round,
                       size_t same)
{
    const raw_stack *stack = &round->walker->stack;
    named_frame named[WALK_MAX_DEPTH];
    code_cache_trim(&self->code);
    /* Before the lock is taken, since a read may block. */
    for (size_t depth = same; depth < stack->count; depth++) {
        named[depth] = code_cache_name(&self->code, &self->runtime, &self->memory,
                                       &stack->items[depth], round->now_ns);
        if (named[depth].use == FRAME_UNREADABLE) {
            return false;
        }
    }
    if (!array_reserve(&thread->logged, stack->count) ||
        !array_reserve(&thread->stack, stack->count)) {
        return false;
    }
    pthread_mutex_lock(&round->history->lock);
    for (size_t depth = same; depth < stack->count; depth++) {
        logged_frame frame = depth == 0 || named[depth].use == FRAME_BEGINS_CHILD
                                 ? (logged_frame){NO_INDEX, false}
                                 : thread->logged.items[depth - 1];
        frame.is_our_work |= named[depth].use == FRAME_OUR_WORK;
        frame.newest_code_ns = MAX_OF(frame.newest_code_ns, named[depth].found_ns);
        if (!frame.is_our_work && named[depth].use != FRAME_HIDDEN) {
            frame.node = stack_log_node(&round->history->newer, frame.node,
                                        names_get(&self->code.names, named[depth].name));
        }
        thread->logged.items[depth] = frame;
        thread->stack.items[depth] = stack->items[depth];
    }
    pthread_mutex_unlock(&round->history->lock);
    thread->stack.count = thread->logged.count = stack->count;
    thread->generation = round->history->generation;
    return true;
}

static bool has_gil(const sampled_thread *thread, const walker *seen)
{
    return seen->is_gil_locked && seen->gil_holder == thread->python.state;
}

/* Nodes last only as long as the history's generation does. */
static uint64_t known_key(uint64_t stack_key, const sampling_round *round)
{
    return id_mix(stack_key, round->history->generation);
}

/* Gives the node of the walker's stack, or NO_INDEX if it is not to be shown. */
static bool name_stack(sampled_process *self, sampled_thread *thread, const sampling_round *round,
                       uint32_t *node)
{
    size_t same = thread->generation == round->history->generation ? thread->stack.count : 0;
    if (!log_frames(self, thread, round, same)) {
        return false;
    }
    if (thread->logged.count == 0) {
        return true;
    }
    logged_frame innermost = thread->logged.items[thread->logged.count - 1];
    *node = innermost.is_our_work ? NO_INDEX : innermost.node;
    if (!has_gil(thread, round->walker)) {
        known_stacks_put(&self->known,
                         (known_stack){known_key(thread->latest_key, round),
                                       code_trusted_until(innermost.newest_code_ns, round->now_ns),
                                       *node});
    }
    return true;
}

static void plan_next_sample(const sampled_process *self, sampled_thread *thread,
                             const sampling_round *round, bool is_idle)
{
    is_idle &= thread->kernel.id != round->training_thread;
    thread->idle_count = is_idle ? thread->idle_count + 1 : 0;
    if (thread->idle_count < SAMPLES_UNTIL_IDLE) {
        thread->rounds_between = self->least_rounds;
    } else {
        kernel_thread_rest(&thread->kernel);
        thread->rounds_between *=
            2 * round->interval_ns * thread->rounds_between <= LONGEST_INTERVAL_NS ? 2 : 1;
    }
    thread->next_round = round->number + thread->rounds_between;
}

static thread_state state_of(sampled_thread *thread, const walker *seen, bool has_moved)
{
    if (has_gil(thread, seen) && has_moved) {
        return THREAD_IN_PYTHON;
    }
    thread_state state = kernel_thread_state(&thread->kernel, thread->python.gil);
    return has_gil(thread, seen) && (state == THREAD_IN_NATIVE || state == THREAD_ON_GIL)
               ? THREAD_IN_PYTHON
               : state;
}

static void sample_thread(sampled_process *self, sampled_thread *thread,
                          const sampling_round *round)
{
    walker *seen = round->walker;
    stack_sample sample = {ticks_read(round->clock), NO_INDEX, self->memory.pid, thread->kernel.id};
    /* Without the GIL a stack stands still, so one walk that gives a known stack is enough. */
    bool is_known =
        walker_read_stack(seen, &self->runtime, &self->memory, &thread->python, &thread->plan) &&
        !has_gil(thread, seen) &&
        known_stacks_find(&self->known, known_key(raw_stack_key(&seen->stack), round),
                          round->now_ns, &sample.node);
    if (!is_known && !walker_confirm_stack(seen, &self->runtime, &self->memory, &thread->python,
                                           &thread->plan, &thread->stack)) {
        plan_next_sample(self, thread, round, true);
        return;
    }
    uint64_t key = raw_stack_key(&seen->stack);
    bool has_moved = key != thread->latest_key;
    thread->latest_key = key;
    thread->stack.count = raw_stacks_agree(&seen->stack, &thread->stack);
    sample.state = state_of(thread, seen, has_moved);
    bool is_logged = is_known || name_stack(self, thread, round, &sample.node);
    plan_next_sample(
        self, thread, round,
        (is_logged && sample.node == NO_INDEX) ||
            (!has_moved && !thread_state_runs(sample.state) && sample.state != THREAD_ON_GIL));
    if (sample.state == THREAD_STATE_COUNT) {
        thread->kernel.id = 0; /* Another may get its place, so it is looked up again. */
    } else if (sample.node != NO_INDEX) {
        sample.interval_ms = (uint16_t)(thread->rounds_between * round->interval_ns / NS_PER_MS);
        pthread_mutex_lock(&round->history->lock);
        stack_log_add(&round->history->newer, sample);
        pthread_mutex_unlock(&round->history->lock);
        self->sample_count++;
    }
}

/* Whoever has had the GIL is not idle. One that is not in the list is new. */
static void note_gil_holder(sampled_process *self, uint64_t holder)
{
    if (holder == self->gil_holder) {
        return;
    }
    self->gil_holder = holder;
    for (size_t i = 0; i < self->threads.count; i++) {
        sampled_thread *thread = self->threads.items[i];
        if (thread->python.state == holder) {
            thread->next_round = thread->idle_count < SAMPLES_UNTIL_IDLE ? thread->next_round : 0;
            thread->idle_count = 0;
            return;
        }
    }
    self->next_listing_ns -= LISTING_INTERVAL_NS * 9 / 10;
}

void sampled_process_sample(sampled_process *self, const sampling_round *round)
{
    if (round->now_ns >= self->next_listing_ns) {
        list_threads(self);
        self->next_listing_ns =
            round->now_ns +
            (self->threads.count > 0 ? LISTING_INTERVAL_NS : LISTING_INTERVAL_NS / 10);
    }
    for (size_t i = 0; i < self->threads.count; i++) {
        sampled_thread *thread = self->threads.items[i];
        if (thread->kernel.id != 0 &&
            (round->number >= thread->next_round || thread->kernel.id == round->training_thread)) {
            sample_thread(self, thread, round);
            note_gil_holder(self, round->walker->gil_holder);
        }
    }
}

int sampled_process_thread_id(const sampled_process *self, size_t index)
{
    return self->threads.items[index]->kernel.id;
}

void sampled_process_release(sampled_process *self)
{
    while (self->threads.count > 0) {
        free_thread(self->threads.items[--self->threads.count]);
    }
    free(self->threads.items);
    code_cache_release(&self->code);
    remote_process_release(&self->memory);
    *self = (sampled_process){0};
}
