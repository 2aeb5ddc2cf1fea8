/* Starting and stopping, fork and exit, and the link to the agent in between. */
#include "record/lifecycle.h"

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "record/agent_link.h"
#include "record/cuda_cards.h"
#include "record/kernels.h"
#include "record/names.h"
#include "record/python_channel.h"
#include "record/reader_permit.h"
#include "record/segment.h"
#include "ring/kernel_tracer.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    DEFAULT_RING_BYTES = 4 << 20,
    RING_BYTES_FOR_KERNELS = 16 << 20,
    SILENT_SECONDS = 10,
    SILENT_CHECKS = 3,
    CHECKS_FOR_CARDS = 256
};

static const int NOTHING = 0;
const int *stepscope_level_ = &NOTHING;

static struct {
    agent_link link;
    int rank;
    int world_size; /* 0 until a process group has given both. */
    char group_address[320];
    bool is_recording;
    bool is_python;
    bool wants_kernels;
    bool has_handlers;
    bool has_warned;
    uint64_t agent_beats;
    int64_t agent_heard_ns;
    int silent_checks;
    unsigned check_count;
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
    recorder.world_size = 0;
    recorder.group_address[0] = '\0';
    descriptor_release(&recorder.link.socket);
    segment_forget_after_fork();
    kernels_forget_after_fork();
}

static bool is_set(const char *variable)
{
    const char *value = text_from_environment(variable);
    return value != NULL && strcmp(value, "0") != 0;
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
    options->gpu_kernels = options->gpu_kernels || is_set(KERNEL_TRACER_VARIABLE);
    const char *wanted = text_from_environment("STEPSCOPE_RING_BYTES");
    int64_t bytes = options->gpu_kernels ? RING_BYTES_FOR_KERNELS : DEFAULT_RING_BYTES;
    if (wanted != NULL && (!text_to_int(span_of(wanted), &bytes) || bytes <= 0)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                         "STEPSCOPE_RING_BYTES must be a number of bytes, not '%s'", wanted);
    }
    options->ring_bytes = options->ring_bytes == 0 ? (size_t)bytes : options->ring_bytes;
    return STEPSCOPE_OK;
}

static void add_group(control_message *message)
{
    control_add_int(message, "rank", recorder.rank);
    control_add_int(message, "world", recorder.world_size);
    agent_link_add_coordinator(message, recorder.group_address);
}

static void write_hello(const stepscope_options *options, control_message *message)
{
    control_begin(message, "hello");
    control_add(message, "version", STEPSCOPE_VERSION);
    control_add_int(message, "layout", LAYOUT_VERSION);
    control_add(message, "plugin", options->plugin);
    control_add(message, "logdir", options->logdir);
    control_add_int(message, "is_python", recorder.is_python);
    add_group(message);
    agent_link_add_rank(message);
}

static stepscope_status join_agent(const stepscope_options *options, stepscope_error *error)
{
    control_message *message = &recorder.message;
    write_hello(options, message);
    descriptor_release(&recorder.link.socket);
    TRY(agent_link_open(&recorder.link, options->program, recorder.group_address,
                        segment_get_descriptor(), message, error));

    const char *refusal = control_get(message, "error", NULL);
    if (refusal != NULL) {
        descriptor_release(&recorder.link.socket);
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "%s", refusal);
    }
    const char *notice = control_get(message, "notice", NULL);
    if (notice != NULL) {
        log_line("%s", notice);
    }
    return STEPSCOPE_OK;
}

static void leave(leaving how);

static void leave_at_exit(int status, void *unused)
{
    (void)unused;
    leave(LEAVING_EXITED + (status & 0xff));
}

static stepscope_status start_recording(const stepscope_options *given, stepscope_error *error)
{
    stepscope_options options;
    TRY(read_options(given, &options, error));
    if (!recorder.has_handlers) {
        if (on_exit(leave_at_exit, NULL) != 0 ||
            pthread_atfork(before_fork, after_fork, after_fork_in_child) != 0) {
            return error_no_memory(error);
        }
        recorder.has_handlers = true;
    }
    TRY(segment_create(options.ring_bytes, options.level, error));
    atomic_store(&segment_get_header()->leaving, LEAVING_NOT);
    TRY(join_agent(&options, error));
    recorder.has_warned = false;
    recorder.wants_kernels = options.gpu_kernels;
    recorder.check_count = 0;
    recorder.agent_heard_ns = clock_monotonic_ns();
    set_recording(true);
    return STEPSCOPE_OK;
}

stepscope_status stepscope_init(const stepscope_options *options, stepscope_error *error)
{
    stepscope_error failure = {0};
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    bool starts = !is_set("STEPSCOPE_DISABLE") && !recorder.is_recording;
    stepscope_status status = starts ? start_recording(options, &failure) : STEPSCOPE_OK;
    /* The Python package picks the moment itself, since its frameworks use CUPTI too. */
    bool traces = starts && recorder.is_recording && recorder.wants_kernels && !recorder.is_python;
    pthread_mutex_unlock(&lock);
    if (traces) {
        (void)kernels_trace(true);
    }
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
    return recorder.is_recording && descriptor_is_ours(&recorder.link.socket);
}

static void stop_if_agent_is_gone(void)
{
    struct pollfd link = {.fd = recorder.link.socket.number};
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

/* The lock is not held while the driver and the loader are asked, since they have their own. */
static void tell_of_cards(void)
{
    char cards[CUDA_CARDS_TEXT_BYTES];
    cuda_cards_describe(cards);
    if (cards[0] == '\0' || pthread_mutex_trylock(&lock) != 0) {
        return;
    }
    if (has_link()) {
        control_begin(&recorder.message, "gpus");
        control_add(&recorder.message, "cards", cards);
        (void)control_send(recorder.link.socket.number, &recorder.message, -1);
    }
    pthread_mutex_unlock(&lock);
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
    unsigned count = ++recorder.check_count;
    bool has_stopped = !recorder.is_recording;
    pthread_mutex_unlock(&lock);
    if (has_stopped) {
        (void)kernels_trace(false);
    }
    /* Ever less often. */
    if ((count & (count - 1)) == 0 || count % CHECKS_FOR_CARDS == 0) {
        tell_of_cards();
    }
    errno = saved_errno;
}

/* A program may call exit() from a signal handler that interrupted us, so waiting is bounded. */
static bool lock_with_timeout(void)
{
    int64_t deadline_ns = clock_unix_ns() + NS_PER_SECOND;
    struct timespec deadline = {deadline_ns / NS_PER_SECOND, deadline_ns % NS_PER_SECOND};
    return pthread_mutex_timedlock(&lock, &deadline) == 0;
}

static void leave(leaving how)
{
    if (!lock_with_timeout()) {
        return;
    }
    stop_if_agent_is_gone();
    segment_header *header = segment_get_header();
    if (recorder.is_recording ||
        (header != NULL && how >= LEAVING_EXITED && header->leaving == LEAVING_TO_EXIT)) {
        atomic_store(&header->leaving, how);
    }
    /* Not closed: Python's thread may be polling it, and this wakes that thread. */
    if (has_link()) {
        shutdown(recorder.link.socket.number, SHUT_RDWR);
    }
    set_recording(false);
    pthread_mutex_unlock(&lock);
}

void stepscope_shutdown(void)
{
    (void)kernels_trace(false);
    leave(LEAVING_ASKED);
}

void stepscope_channel_leave_for_exit(void)
{
    (void)kernels_trace(false);
    leave(LEAVING_TO_EXIT);
}

bool stepscope_channel_trace_kernels(bool should_trace)
{
    char cards[CUDA_CARDS_TEXT_BYTES];
    if (should_trace) {
        cuda_cards_describe(cards);
    }
    return (!should_trace || cards[0] != '\0') && kernels_trace(should_trace);
}

bool stepscope_channel_join_group(const stepscope_group *group)
{
    pthread_mutex_lock(&lock);
    recorder.rank = group->rank;
    recorder.world_size = group->size;
    text_copy(recorder.group_address, sizeof recorder.group_address, span_of(group->address));
    bool has_moved = false;
    control_message *message = &recorder.message;
    if (has_link()) {
        write_hello(&(stepscope_options){0}, message);
        has_moved = agent_link_join_group(&recorder.link, group, segment_get_descriptor(), message);
        recorder.check_count = 0;
        control_begin(message, "rank");
        add_group(message);
        (void)control_send(recorder.link.socket.number, message, -1);
    }
    pthread_mutex_unlock(&lock);
    return has_moved;
}

const char *stepscope_version(void)
{
    return STEPSCOPE_VERSION;
}

void stepscope_channel_enable(void)
{
    pthread_mutex_lock(&lock);
    recorder.is_python = true;
    pthread_mutex_unlock(&lock);
}

void stepscope_channel_permit_reading(void)
{
    pthread_mutex_lock(&lock);
    reader_permit_grant_to_run();
    pthread_mutex_unlock(&lock);
}

static long receive_now(char *bytes, size_t capacity, int *link)
{
    pthread_mutex_lock(&lock);
    *link = recorder.link.socket.number;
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
                send(recorder.link.socket.number, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
    pthread_mutex_unlock(&lock);
    return sent ? 0 : -1;
}
