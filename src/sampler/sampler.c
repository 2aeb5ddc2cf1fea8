#include "sampler/sampler.h"

#include "base/random.h"
#include "sampler/children.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

enum { MAX_DESCRIPTORS_EXAMINED = 1024 };

#define LONGEST_RETRY_NS (30 * NS_PER_SECOND)
#define UNREADABLE_AFTER_NS (2 * NS_PER_SECOND)

struct sampler {
    atomic_int references;
    atomic_bool is_stopped;
    atomic_int training_thread;
    int pid;
    LIST_ENTRY(sampler) siblings;
    stack_history history;
    sampler_facts facts; /* Under the history's lock. */

    /* The thread's own. */
    sampling_round round;
    bool has_runtime;
    int64_t started_ns;
    int64_t next_examination_ns;
    sampled_process trainer;
    sampled_children children;
    walker walker;
};

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, sampler) all_samplers;

int sampler_rate(buffer *problem)
{
    const char *text = text_from_environment("STEPSCOPE_SAMPLE_HZ");
    int64_t rate = SAMPLER_DEFAULT_HZ;
    if (text == NULL ||
        (text_to_int(span_of(text), &rate) && rate >= 0 && rate <= SAMPLER_MAX_HZ)) {
        return (int)rate;
    }
    if (problem != NULL) {
        buffer_list_add(problem, "; ", SPAN("STEPSCOPE_SAMPLE_HZ"));
        buffer_printf(problem, " is '%s', not a whole number from 0 to %d", text, SAMPLER_MAX_HZ);
    }
    return SAMPLER_DEFAULT_HZ;
}

/* A script that starts its own ranks has trainers among its children. */
static bool is_trainer(int pid)
{
    pthread_mutex_lock(&all_lock);
    const sampler *each = LIST_FIRST(&all_samplers);
    while (each != NULL && (each->pid != pid || each->is_stopped)) {
        each = LIST_NEXT(each, siblings);
    }
    pthread_mutex_unlock(&all_lock);
    return each != NULL;
}

static bool has_accelerator_open(int pid)
{
    static const char *const DEVICES[] = {"/dev/nvidia", "/dev/kfd",  "/dev/dxg",   "/dev/accel",
                                          "/dev/vfio/",  "/dev/dri/", "/dev/neuron"};
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *listing = opendir(path);
    bool is_found = false;
    struct dirent *entry = NULL;
    for (int seen = 0; listing != NULL && !is_found && seen < MAX_DESCRIPTORS_EXAMINED &&
                       (entry = readdir(listing)) != NULL;
         seen++) {
        ssize_t size = readlinkat(dirfd(listing), entry->d_name, path, sizeof path);
        for (size_t i = 0; i < ARRAY_COUNT(DEVICES) && size > 0; i++) {
            is_found |= span_starts_with((span){path, (size_t)size}, DEVICES[i]);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
    return is_found;
}

/* Ever less often. The trainer allows us in only once it has been welcomed, and may open its device
 * later still. */
static void examine(sampler *self)
{
    sampler_facts facts = self->facts;
    int64_t age_ns = self->round.now_ns - self->started_ns;
    self->next_examination_ns = self->round.now_ns + MIN_OF(age_ns, LONGEST_RETRY_NS);
    if (!self->has_runtime) {
        self->has_runtime = python_runtime_find(&self->trainer.runtime, &self->trainer.memory,
                                                &facts.failure) == STEPSCOPE_OK;
    }
    if (self->has_runtime) {
        facts.failure = (stepscope_error){0};
    }
    if (self->has_runtime && self->trainer.sample_count == 0 && age_ns > UNREADABLE_AFTER_NS) {
        error_write(&facts.failure, STEPSCOPE_BAD_DATA,
                    "no thread of its Python 3.%d has a stack that can be read",
                    self->trainer.runtime.layout.minor);
    }
    facts.has_accelerator = facts.has_accelerator || has_accelerator_open(self->pid);
    pthread_mutex_lock(&self->history.lock);
    self->facts = facts;
    pthread_mutex_unlock(&self->history.lock);
}

static void release(sampler *self)
{
    if (--self->references == 0) {
        sampled_children_release(&self->children);
        sampled_process_release(&self->trainer);
        walker_release(&self->walker);
        stack_history_release(&self->history);
        free(self);
    }
}

static void *run(void *context)
{
    sampler *self = context;
    sampling_round *round = &self->round;
    unsigned seed = (unsigned)random_unique_number();
    self->started_ns = clock_monotonic_ns();
    for (; !self->is_stopped; round->number++) {
        round->now_ns = clock_monotonic_ns();
        round->training_thread = self->training_thread;
        if (round->now_ns >= self->next_examination_ns) {
            examine(self);
        }
        if (self->has_runtime) {
            stack_history_make_room(&self->history);
            sampled_process_sample(&self->trainer, round);
            sampled_children_sample(&self->children, &self->trainer, is_trainer, round);
        }
        int64_t wait_ns = round->interval_ns / 2 + rand_r(&seed) % round->interval_ns;
        clock_sleep_ns(self->has_runtime
                           ? wait_ns
                           : MAX_OF(self->next_examination_ns - round->now_ns, wait_ns));
    }
    release(self);
    return NULL;
}

sampler *sampler_start(int pid, tick_source clock, int rate_hz)
{
    sampler *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    self->references = 2;
    self->training_thread = self->pid = pid;
    self->history = STACK_HISTORY_INIT;
    self->trainer = (sampled_process){.memory = remote_process_of(pid), .least_rounds = 1};
    self->round = (sampling_round){&self->walker, &self->history, clock,
                                   .interval_ns = NS_PER_SECOND / rate_hz};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, self) != 0) {
        free(self);
        return NULL;
    }
    pthread_detach(thread);
    pthread_mutex_lock(&all_lock);
    LIST_INSERT_HEAD(&all_samplers, self, siblings);
    pthread_mutex_unlock(&all_lock);
    return self;
}

void sampler_follow_thread(sampler *self, int thread)
{
    self->training_thread = thread;
}

void sampler_stop(sampler *self)
{
    self->is_stopped = true;
}

void sampler_free(sampler *self)
{
    if (self != NULL) {
        sampler_stop(self);
        pthread_mutex_lock(&all_lock);
        LIST_REMOVE(self, siblings);
        pthread_mutex_unlock(&all_lock);
        release(self);
    }
}

void sampler_copy(sampler *self, uint64_t *cursor, uint64_t from_ticks, stack_log *out)
{
    stack_history_copy(&self->history, cursor, from_ticks, out);
}

sampler_facts sampler_get_facts(sampler *self)
{
    pthread_mutex_lock(&self->history.lock);
    sampler_facts facts = self->facts;
    pthread_mutex_unlock(&self->history.lock);
    return facts;
}
