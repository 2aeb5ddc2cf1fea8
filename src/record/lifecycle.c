/* Starting and stopping, fork and exit, and the link to the agent in between. */
#include "record/lifecycle.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "record/agent_link.h"
#include "record/names.h"
#include "record/plugin_channel.h"
#include "record/segment.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { DEFAULT_RING_BYTES = 4 << 20, SILENT_SECONDS = 10, SILENT_CHECKS = 3 };

static const int NOTHING = 0;
const int *stepscope_level_ = &NOTHING;

static struct {
    held_descriptor link;
    bool is_recording;
    bool hosts_plugins;
    bool has_handlers;
    bool has_warned;
    uint64_t agent_beats;
    int64_t agent_heard_ns;
    int silent_checks;
    control_message message; /* Too large for a trainer's stack, which may be small. */
} recorder;

/* Taken before the segment's lock, which is taken before the names'. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void set_recording(bool is_recording)
{
    recorder.is_recording = is_recording;
    SHARED_STORE(stepscope_level_, is_recording ? &segment_get_header()->level : &NOTHING);
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    segment_lock();
    names_lock();
}

static void after_fork(void)
{
    names_unlock();
    segment_unlock();
    pthread_mutex_unlock(&lock);
}

/* A data loader must neither write to its parent's rings nor keep its agent waiting. */
static void after_fork_in_child(void)
{
    after_fork();
    set_recording(false);
    descriptor_release(&recorder.link);
    segment_forget_after_fork();
}

static stepscope_status read_options(const stepscope_options *given, stepscope_options *options,
                                     stepscope_error *error)
{
    *options = (stepscope_options){0};
    if (given != NULL && given->struct_size < sizeof given->struct_size) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "set the options' struct_size to sizeof(stepscope_options)");
    }
    if (given != NULL) {
        memcpy(options, given, MIN_OF(given->struct_size, sizeof *options));
    }
    if (options->level < 0 || options->level > STEPSCOPE_LEVEL_VERBOSE) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "the level must be from 1 to 3, not %d",
                         options->level);
    }
    options->level = options->level == 0 ? STEPSCOPE_LEVEL_INFO : options->level;
    const char *wanted = text_from_environment("STEPSCOPE_RING_BYTES");
    int64_t bytes = DEFAULT_RING_BYTES;
    if (wanted != NULL && (!text_to_int(span_of(wanted), &bytes) || bytes <= 0)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "STEPSCOPE_RING_BYTES must be a number of bytes, not '%s'", wanted);
    }
    options->ring_bytes = options->ring_bytes == 0 ? (size_t)bytes : options->ring_bytes;
    return STEPSCOPE_OK;
}

static stepscope_status join_agent(const stepscope_options *options, stepscope_error *error)
{
    control_message *message = &recorder.message;
    control_begin(message, "hello");
    control_add(message, "version", STEPSCOPE_VERSION);
    control_add_int(message, "layout", LAYOUT_VERSION);
    control_add(message, "plugin", options->plugin);
    control_add(message, "logdir", options->logdir);
    control_add_int(message, "hosts_plugins", recorder.hosts_plugins);
    agent_link_add_rank(message);
    descriptor_release(&recorder.link);
    TRY(agent_link_open(&recorder.link, options->program, segment_get_descriptor(), message,
                        error));

    const char *refusal = control_get(message, "error", NULL);
    if (refusal != NULL) {
        descriptor_release(&recorder.link);
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "%s", refusal);
    }
    const char *notice = control_get(message, "notice", NULL);
    if (notice != NULL) {
        log_line("%s", notice);
    }
    return STEPSCOPE_OK;
}

static stepscope_status start_recording(const stepscope_options *given, stepscope_error *error)
{
    stepscope_options options;
    TRY(read_options(given, &options, error));
    if (!recorder.has_handlers) {
        if (atexit(stepscope_shutdown) != 0 ||
            pthread_atfork(before_fork, after_fork, after_fork_in_child) != 0) {
            return error_no_memory(error);
        }
        recorder.has_handlers = true;
    }
    TRY(segment_create(options.ring_bytes, options.level, error));
    atomic_store(&segment_get_header()->has_left, 0);
    TRY(join_agent(&options, error));
    recorder.has_warned = false;
    recorder.agent_heard_ns = clock_monotonic_ns();
    set_recording(true);
    return STEPSCOPE_OK;
}

stepscope_status stepscope_init(const stepscope_options *options, stepscope_error *error)
{
    const char *disable = text_from_environment("STEPSCOPE_DISABLE");
    bool is_disabled = disable != NULL && strcmp(disable, "0") != 0;
    stepscope_error failure = {0};
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    stepscope_status status =
        is_disabled || recorder.is_recording ? STEPSCOPE_OK : start_recording(options, &failure);
    pthread_mutex_unlock(&lock);
    if (error != NULL) {
        *error = failure;
    } else if (status != STEPSCOPE_OK) {
        log_line("%s; training goes on unprofiled", failure.message);
    }
    errno = saved_errno;
    return status;
}

static bool has_link(void)
{
    return recorder.is_recording && descriptor_is_ours(&recorder.link);
}

static void stop_if_agent_is_gone(void)
{
    struct pollfd link = {.fd = recorder.link.number};
    if (has_link() && poll(&link, 1, 0) > 0) {
        if (!recorder.has_warned) {
            log_line("the agent has exited; training goes on unprofiled");
        }
        set_recording(false);
    }
}

/* Several checks must agree, because a job that was suspended wakes together with its agent. */
static void warn_if_agent_is_silent(void)
{
    uint64_t beats = atomic_load(&segment_get_header()->agent_beats);
    int64_t now_ns = clock_monotonic_ns();
    if (beats != recorder.agent_beats) {
        recorder.agent_beats = beats;
        recorder.agent_heard_ns = now_ns;
        recorder.silent_checks = 0;
    } else if (now_ns - recorder.agent_heard_ns > SILENT_SECONDS * NS_PER_SECOND &&
               !recorder.has_warned && ++recorder.silent_checks >= SILENT_CHECKS) {
        log_line("the agent has stopped answering; training goes on");
        recorder.has_warned = true;
    }
}

void lifecycle_check_agent(void)
{
    if (pthread_mutex_trylock(&lock) != 0) {
        return;
    }
    int saved_errno = errno;
    stop_if_agent_is_gone();
    if (recorder.is_recording) {
        warn_if_agent_is_silent();
    }
    errno = saved_errno;
    pthread_mutex_unlock(&lock);
}

/* A program may call exit() from a signal handler that interrupted us, so waiting is bounded. */
static bool lock_with_patience(void)
{
    int64_t deadline_ns = clock_unix_ns() + NS_PER_SECOND;
    struct timespec deadline = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND};
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

void stepscope_shutdown(void)
{
    if (!lock_with_patience()) {
        return;
    }
    stop_if_agent_is_gone();
    if (recorder.is_recording) {
        atomic_store(&segment_get_header()->has_left, 1);
    }
    /* Not closed: a plugin's thread may be polling it, and this wakes that thread. */
    if (has_link()) {
        shutdown(recorder.link.number, SHUT_RDWR);
    }
    set_recording(false);
    pthread_mutex_unlock(&lock);
}

const char *stepscope_version(void)
{
    return STEPSCOPE_VERSION;
}

void stepscope_channel_enable(void)
{
    pthread_mutex_lock(&lock);
    recorder.hosts_plugins = true;
    pthread_mutex_unlock(&lock);
}

static long receive_now(char *bytes, size_t capacity, int *link)
{
    pthread_mutex_lock(&lock);
    *link = recorder.link.number;
    stepscope_status status =
        has_link() ? control_receive(*link, &recorder.message, NULL) : STEPSCOPE_UNAVAILABLE;
    long size = status == STEPSCOPE_BUSY ? 0 : -1;
    if (status == STEPSCOPE_OK) {
        size = (long)MIN_OF(recorder.message.size, capacity);
        memcpy(bytes, recorder.message.bytes, (size_t)size);
    }
    pthread_mutex_unlock(&lock);
    return size;
}

long stepscope_channel_receive(char *bytes, size_t capacity, int timeout_ms)
{
    struct pollfd link = {.events = POLLIN};
    long size = receive_now(bytes, capacity, &link.fd);
    if (size == 0 && poll(&link, 1, timeout_ms) > 0) {
        size = receive_now(bytes, capacity, &link.fd);
    }
    return size;
}

int stepscope_channel_send(const char *bytes, size_t size)
{
    pthread_mutex_lock(&lock);
    bool sent = has_link() && size <= CONTROL_MAX_BYTES &&
                send(recorder.link.number, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
    pthread_mutex_unlock(&lock);
    return sent ? 0 : -1;
}
