#include "sampler/children.h"

#include "base/file.h"

#include <stdlib.h>

/* A fork server stands between a trainer and its workers. */
enum { MAX_CHILDREN = 64, MAX_GENERATIONS = 2 };

/* Only the shares of their functions are wanted, so fewer samples will do. */
enum { ROUNDS_BETWEEN_SAMPLES = 4 };

/* Threads other than the first seldom start a process. */
enum { SEARCHES_FOR_ALL_THREADS = 8 };

#define SEARCH_INTERVAL_NS (250 * NS_PER_MS)

struct sampled_child {
    int pid;
    uint64_t start_key;
    uint64_t seen_in_search;
    uint64_t age; /* In searches. */
    bool is_python;
    sampled_process process;
};

typedef struct search {
    sampled_children *all;
    const sampled_process *trainer;
    trainer_test *is_trainer;
    bool is_full;
} search;

/* A fork keeps the addresses that a process was started with, and an exec changes them. */
static uint64_t start_key_of(int pid)
{
    buffer bytes = {0};
    (void)file_read_text(&bytes, "/proc/%d/auxv", pid);
    uint64_t key = bytes.size == 0 ? 0 : text_hash(TEXT_HASH_SEED, buffer_span(&bytes));
    buffer_release(&bytes);
    return key;
}

/* A new process may not have run its program or allowed us in yet, so it is examined again, ever
 * less often. A forked one is spared the search of its memory map. */
static void examine(const search *work, sampled_child *child)
{
    uint64_t key = start_key_of(child->pid);
    if (key == child->start_key && child->is_python) {
        return;
    }
    child->start_key = key;
    sampled_process_release(&child->process);
    child->process = (sampled_process){remote_process_of(child->pid), work->trainer->runtime,
                                       ROUNDS_BETWEEN_SAMPLES};
    child->is_python =
        key != 0 && (key == start_key_of(work->trainer->memory.pid) ||
                     python_runtime_find(&child->process.runtime, &child->process.memory, NULL) ==
                         STEPSCOPE_OK);
}

/* False if it is not to be sampled. */
static bool note_child(const search *work, int pid)
{
    sampled_children *all = work->all;
    size_t index = 0;
    while (index < all->items.count && all->items.items[index].pid != pid) {
        index++;
    }
    if (index == MAX_CHILDREN || work->is_trainer(pid) ||
        (index == all->items.count && !array_push(&all->items, (sampled_child){pid}))) {
        return false;
    }
    sampled_child *child = &all->items.items[index];
    child->seen_in_search = all->search_count;
    if ((child->age & (child->age - 1)) == 0) {
        examine(work, child);
    }
    child->age++;
    return child->is_python && (work->is_full || child->process.threads.count <= 1);
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_GENERATIONS.
static void search_thread(const search *work, int pid, int thread, int generation)
{
    buffer text = {0};
    const char *at = file_read_text(&text, "/proc/%d/task/%d/children", pid, thread);
    char *end = NULL;
    for (int child; (child = (int)strtol(at, &end, 10)) > 0; at = end) {
        if (note_child(work, child) && generation < MAX_GENERATIONS) {
            search_thread(work, child, child, generation + 1);
        }
    }
    buffer_release(&text);
}

static void search_all(sampled_children *self, const sampled_process *parent,
                       trainer_test *is_trainer, int training_thread)
{
    search work = {self, parent, is_trainer, self->search_count++ % SEARCHES_FOR_ALL_THREADS == 0};
    for (size_t i = 0; i < parent->threads.count; i++) {
        int thread = sampled_process_thread_id(parent, i);
        if (work.is_full || i == 0 || thread == training_thread) {
            search_thread(&work, parent->memory.pid, thread, 1);
        }
    }
    for (size_t i = self->items.count; i-- > 0;) {
        sampled_child *child = &self->items.items[i];
        bool has_ended = child->process.memory.failure == ESRCH || is_trainer(child->pid);
        if (has_ended || (work.is_full && child->seen_in_search != self->search_count)) {
            sampled_process_release(&child->process);
            *child = self->items.items[--self->items.count];
        }
    }
}

void sampled_children_sample(sampled_children *self, const sampled_process *parent,
                             trainer_test *is_trainer, const sampling_round *round)
{
    if (round->now_ns >= self->next_search_ns) {
        search_all(self, parent, is_trainer, round->training_thread);
        self->next_search_ns = round->now_ns + SEARCH_INTERVAL_NS;
    }
    for (size_t i = 0; i < self->items.count; i++) {
        sampled_child *child = &self->items.items[i];
        if (child->is_python && child->process.memory.failure != ESRCH) {
            sampled_process_sample(&child->process, round);
        }
    }
}

void sampled_children_release(sampled_children *self)
{
    for (size_t i = 0; i < self->items.count; i++) {
        sampled_process_release(&self->items.items[i].process);
    }
    free(self->items.items);
    *self = (sampled_children){0};
}
