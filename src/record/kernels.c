#include "record/kernels.h"

#include "base/log.h"
#include "record/segment.h"
#include "ring/kernel_tracer.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

static struct {
    tracer_function *trace;
    thread_ring *ring;
    bool has_tried;
    bool has_warned;
} kernels;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void append(ring_record record)
{
    ring_append(kernels.ring, record);
}

static void set_tracing(bool is_tracing)
{
    atomic_store(&segment_get_header()->is_tracing_kernels, is_tracing);
}

static const tracer_output OUTPUT = {stepscope_intern, append, set_tracing};

static stepscope_status load(stepscope_error *error)
{
    Dl_info ours = {.dli_fname = ""};
    dladdr(&OUTPUT, &ours);
    const char *slash = strrchr(ours.dli_fname, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s" KERNEL_TRACER_FILE,
             slash == NULL ? 0 : (int)(slash + 1 - ours.dli_fname), ours.dli_fname);
    void *library = dlopen(path, RTLD_NOW);
    void *address = library == NULL ? NULL : dlsym(library, KERNEL_TRACER_SYMBOL);
    if (address == NULL) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "%s", dlerror());
    }
    if ((kernels.ring = segment_take_kernel_ring()) == NULL) {
        return error_set(error, STEPSCOPE_NO_MEMORY, "shared memory is short");
    }
    memcpy((void *)&kernels.trace, (const void *)&address, sizeof address);
    return STEPSCOPE_OK;
}

bool kernels_trace(bool should_trace)
{
    stepscope_error error;
    stepscope_status status = STEPSCOPE_OK;
    pthread_mutex_lock(&lock);
    if (should_trace && !kernels.has_tried) {
        kernels.has_tried = true;
        status = load(&error);
    }
    if (kernels.trace != NULL) {
        status = kernels.trace(&OUTPUT, should_trace, &error);
    }
    if (status != STEPSCOPE_OK && !kernels.has_warned) {
        log_line("%s; training goes on, and the GPU's kernels are not recorded%s", error.message,
                 status == STEPSCOPE_TIMED_OUT ? " until it does" : "");
        kernels.has_warned = true;
    }
    pthread_mutex_unlock(&lock);
    return status != STEPSCOPE_TIMED_OUT;
}

void kernels_forget_after_fork(void)
{
    kernels.trace = NULL;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
