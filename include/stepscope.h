/* libstepscope: marks the steps and scopes of a training loop.
 *
 *     stepscope_init(NULL, NULL);
 *     for (int64_t step = 0; step < steps; step++) {
 *         STEPSCOPE_STEP("train", step);
 *         { STEPSCOPE_SCOPE("forward"); ... }
 *     }
 *
 * Every function may be called from any thread, and before stepscope_init() or after it failed,
 * when it records nothing. None is async-signal-safe. The library starts no thread unless
 * `gpu_kernels` is set, installs no signal handler and never waits for the agent once
 * stepscope_init() has returned. */
#ifndef STEPSCOPE_H
#define STEPSCOPE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STEPSCOPE_VERSION "0.2.0"
#define STEPSCOPE_API __attribute__((visibility("default")))

typedef enum stepscope_status {
    STEPSCOPE_OK = 0,
    STEPSCOPE_BAD_ARGUMENT,
    STEPSCOPE_BAD_DATA,
    STEPSCOPE_NOT_FOUND,
    STEPSCOPE_EXISTS,
    STEPSCOPE_DENIED,
    STEPSCOPE_NO_MEMORY,
    STEPSCOPE_IO_ERROR,
    STEPSCOPE_UNAVAILABLE,
    STEPSCOPE_BUSY,
    STEPSCOPE_TIMED_OUT,
    STEPSCOPE_TOO_LARGE
} stepscope_status;

typedef struct stepscope_error {
    stepscope_status status;
    char message[1020];
} stepscope_error;

/* A capture keeps the scopes whose level is at most its host_tracer_level. */
enum { STEPSCOPE_LEVEL_CRITICAL = 1, STEPSCOPE_LEVEL_INFO = 2, STEPSCOPE_LEVEL_VERBOSE = 3 };

typedef struct stepscope_options {
    size_t struct_size;  /* sizeof(stepscope_options), so that fields can be added later. */
    size_t ring_bytes;   /* History kept for each thread; 0 selects 4 MiB. */
    int level;           /* Highest level recorded between captures; 0 selects INFO. */
    const char *plugin;  /* NULL selects "native". */
    const char *logdir;  /* NULL selects the environment's, or else ./logs. */
    const char *program; /* The `stepscope` program; NULL looks beside the library, then on PATH. */
    /* If not 0, records the GPU's kernels through CUPTI, with one thread of its own. That slows a
     * job of many small kernels. The default of `ring_bytes` is then 16 MiB. */
    int gpu_kernels;
} stepscope_options;

/* Starts recording, and starts or joins this host's agent. Both arguments may be NULL; with no
 * `error`, a failure is printed to stderr. On failure the program runs on, unprofiled. A second
 * call does nothing. A forked child records nothing until it calls this itself. */
STEPSCOPE_API stepscope_status stepscope_init(const stepscope_options *options,
                                              stepscope_error *error);

/* Stops recording and lets the agent go. Optional: leaving the process does the same. */
STEPSCOPE_API void stepscope_shutdown(void);

/* The version of the library, which may be later than the header's STEPSCOPE_VERSION. */
STEPSCOPE_API const char *stepscope_version(void);

/* A name that the recorder knows. It stays valid for the life of the process, and across fork. */
typedef uint32_t stepscope_name;

/* Copies `text` on first sight, up to 4,096 bytes of it. It never fails: once the table is full,
 * every new text gets the name "(too many names)". */
STEPSCOPE_API stepscope_name stepscope_intern(const char *text);

/* An open scope or step. The fields are private. */
typedef struct stepscope_scope {
    uint64_t start;
    int64_t number;
    uint32_t name;
    uint32_t place;
} stepscope_scope;

/* Scopes usually nest, but may end in any order and on any thread. Ending one twice is harmless. */
STEPSCOPE_API void stepscope_scope_begin(stepscope_scope *scope, stepscope_name name, int level);
STEPSCOPE_API void stepscope_scope_end(stepscope_scope *scope);

/* A step is a scope with a number, ended by stepscope_scope_end(). Each name is its own series. */
STEPSCOPE_API void stepscope_step_begin(stepscope_scope *scope, stepscope_name name,
                                        int64_t number);

/* Closes a scope or step without recording it. */
STEPSCOPE_API void stepscope_scope_cancel(stepscope_scope *scope);

/* Adds key=value to an open scope. Text is copied, up to 4,096 bytes of it. */
STEPSCOPE_API void stepscope_set_int(const stepscope_scope *scope, stepscope_name key,
                                     int64_t value);
STEPSCOPE_API void stepscope_set_double(const stepscope_scope *scope, stepscope_name key,
                                        double value);
STEPSCOPE_API void stepscope_set_text(const stepscope_scope *scope, stepscope_name key,
                                      const char *value);

STEPSCOPE_API void stepscope_instant(stepscope_name name);
STEPSCOPE_API void stepscope_counter(stepscope_name name, double value);

/* Reports a block that `allocator` handed out or took back. The recorder keeps the total. */
STEPSCOPE_API void stepscope_allocation(stepscope_name allocator, const void *address,
                                        size_t bytes);
STEPSCOPE_API void stepscope_deallocation(stepscope_name allocator, const void *address,
                                          size_t bytes);

/* Names the calling thread in captures. The default is the system's name for it. */
STEPSCOPE_API void stepscope_name_thread(const char *name);

/* These last until the end of the enclosing block. A name is any C string; a literal is looked up
 * only once. The _AS forms declare `variable`, for use with stepscope_set_int() and its kin. */
#define STEPSCOPE_SCOPE(name) STEPSCOPE_SCOPE_AT(STEPSCOPE_LEVEL_CRITICAL, name)
#define STEPSCOPE_SCOPE_AT(level, name) STEPSCOPE_SCOPE_AS(STEPSCOPE_UNIQUE_(), level, name)
#define STEPSCOPE_STEP(name, number) STEPSCOPE_STEP_AS(STEPSCOPE_UNIQUE_(), name, number)

#define STEPSCOPE_SCOPE_AS(variable, level, name)                                                  \
    STEPSCOPE_OPEN_(variable, level, stepscope_scope_begin, name, level)
#define STEPSCOPE_STEP_AS(variable, name, number)                                                  \
    STEPSCOPE_OPEN_(variable, STEPSCOPE_LEVEL_CRITICAL, stepscope_step_begin, name, number)

/* stepscope_intern(text), remembered at the call site when `text` is a literal. */
#define STEPSCOPE_NAME(text)                                                                       \
    __extension__({                                                                                \
        static const int stepscope_literal_ = __builtin_constant_p(text);                          \
        static stepscope_name stepscope_site_;                                                     \
        stepscope_literal_ ? stepscope_site_name_(&stepscope_site_, text)                          \
                           : stepscope_intern(text);                                               \
    })

/* The rest serves the macros above. */

/* Points at the highest level being recorded, or at 0. */
STEPSCOPE_API extern const int *stepscope_level_;

static inline int stepscope_records_(int level)
{
    return level <=
           __atomic_load_n(__atomic_load_n(&stepscope_level_, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
}

static inline stepscope_name stepscope_site_name_(stepscope_name *site, const char *text)
{
    stepscope_name name = __atomic_load_n(site, __ATOMIC_ACQUIRE);
    if (__builtin_expect(name == 0, 0)) {
        name = stepscope_intern(text);
        __atomic_store_n(site, name, __ATOMIC_RELEASE);
    }
    return name;
}

static inline void stepscope_leave_(stepscope_scope *scope)
{
    if (scope->start != 0) {
        stepscope_scope_end(scope);
    }
}

#define STEPSCOPE_OPEN_(variable, level, begin, name, argument)                                    \
    stepscope_scope variable __attribute__((cleanup(stepscope_leave_)));                           \
    (variable).start = 0;                                                                          \
    stepscope_records_(level) ? begin(&(variable), STEPSCOPE_NAME(name), argument) : (void)0

#define STEPSCOPE_PASTE_(left, right) left##right
#define STEPSCOPE_JOIN_(left, right) STEPSCOPE_PASTE_(left, right)
#define STEPSCOPE_UNIQUE_() STEPSCOPE_JOIN_(stepscope_scope_, __COUNTER__)

#ifdef __cplusplus
}
#endif

#endif
