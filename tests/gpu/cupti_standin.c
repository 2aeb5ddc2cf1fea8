/* Stands in for libcupti, built against NVIDIA's own headers of CUDA 12 or 13.
 *
 * Its GPU runs the work of the file that standin_play() is given, over and over, on a fixed
 * schedule. The file's first line has the nanoseconds of one round, those by which work is launched
 * before it starts, and the steps in a round. Every other line is
 *
 *     kind start end device stream bytes direction from to name raw
 *
 * `raw` is a real record in hexadecimal, in which only the times and the name's address are
 * changed. If it is "-", the record is made from the other fields.
 *
 * It ends the process on what has crashed real jobs. The settings are cupti_hangs, cupti_refuses,
 * cupti_fails, cupti_drops and cupti_version. With -DOLD_DRIVER, a function is left out. */
#include "base/clock.h"
#include "cupti/cupti_api.h"
#include "standin.h"

#include <cupti.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>

/* What a test's job calls. */
void standin_play(const char *path);
void standin_step(void);
int standin_is_tracing(void);
void standin_other_starts(void);
int standin_other_stops(void);

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel13 kernel_record;
typedef CUpti_ActivityMemcpy7 copy_record;
typedef CUpti_ActivityMemcpyPtoP5 peer_record;
typedef CUpti_ActivityMemset5 fill_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy6 copy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_record;
typedef CUpti_ActivityMemset4 fill_record;
#endif

#define SAME_WORK(ours, theirs)                                                                    \
    SAME_PLACE(ours, start, theirs, start);                                                        \
    SAME_PLACE(ours, end, theirs, end);                                                            \
    SAME_PLACE(ours, device, theirs, deviceId);                                                    \
    SAME_PLACE(ours, stream, theirs, streamId)
#define SAME_COPY(theirs)                                                                          \
    SAME_WORK(cupti_copy, theirs);                                                                 \
    SAME_PLACE(cupti_copy, bytes, theirs, bytes);                                                  \
    SAME_PLACE(cupti_copy, direction, theirs, copyKind);                                           \
    SAME_PLACE(cupti_copy, from, theirs, srcKind);                                                 \
    SAME_PLACE(cupti_copy, to, theirs, dstKind)

SAME_WORK(cupti_kernel, kernel_record);
SAME_PLACE(cupti_kernel, name, kernel_record, name);
SAME_COPY(copy_record);
SAME_COPY(peer_record);
SAME_WORK(cupti_copy, fill_record);
SAME_PLACE(cupti_copy, bytes, fill_record, bytes);
SAME(CUPTI_API_OK, CUPTI_SUCCESS);
SAME(CUPTI_API_COPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME(CUPTI_API_FILL, CUPTI_ACTIVITY_KIND_MEMSET);
SAME(CUPTI_API_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME(CUPTI_API_PEER_COPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME(CUPTI_API_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
CUPTI_API_FUNCTIONS(IS_DECLARED)

enum { MOST_WORK = 16384, MOST_BUFFERS = 1024, RECORD_ROOM = 512, KINDS = 64 };

typedef struct work {
    int64_t start_ns;
    int64_t end_ns;
    union {
        uint8_t bytes[RECORD_ROOM];
        CUpti_Activity any;
        kernel_record kernel;
        copy_record copy;
    } record;
} work;

typedef struct held_buffer {
    uint8_t *bytes;
    size_t size;
    size_t used;
    int64_t done_ns;
} held_buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static work works[MOST_WORK];
static size_t work_count, record_size[KINDS], lost;
static int64_t began_ns, round_ns, lead_ns, steps_a_round, launched, steps_taken;
static bool is_enabled[KINDS];
static held_buffer held[MOST_BUFFERS];
static size_t held_count;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc read_clock;

static void fail(const char *why)
{
    fprintf(stderr, "cupti stand-in: %s\n", why);
    abort();
}

static void make_record(work *one, const unsigned *numbers, uint64_t bytes)
{
    CUpti_ActivityKind kind = one->record.any.kind;
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        one->record.kernel = (kernel_record){kind, .deviceId = numbers[0], .streamId = numbers[1]};
    } else {
        one->record.copy = (copy_record){kind,
                                         numbers[2],
                                         numbers[3],
                                         numbers[4],
                                         .bytes = bytes,
                                         .deviceId = numbers[0],
                                         .streamId = numbers[1]};
    }
    record_size[kind] =
        kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? sizeof(kernel_record) : sizeof(copy_record);
}

static bool read_work(FILE *file, work *one)
{
    unsigned kind = 0;
    unsigned numbers[5];
    uint64_t bytes = 0;
    char *name = NULL;
    char *raw = NULL;
    if (fscanf(file, "%u %" SCNd64 " %" SCNd64 " %u %u %" SCNu64 " %u %u %u %ms %ms", &kind,
               &one->start_ns, &one->end_ns, &numbers[0], &numbers[1], &bytes, &numbers[2],
               &numbers[3], &numbers[4], &name, &raw) != 11) {
        return false;
    }
    one->record.any.kind = kind;
    if (strcmp(raw, "-") == 0) {
        make_record(one, numbers, bytes);
    } else {
        record_size[kind] = strlen(raw) / 2;
        for (size_t i = 0; i < record_size[kind]; i++) {
            sscanf(raw + 2 * i, "%2hhx", &one->record.bytes[i]);
        }
    }
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        one->record.kernel.name = name;
    } else {
        free(name);
    }
    free(raw);
    return true;
}

static held_buffer *find_room(size_t size)
{
    held_buffer *last = held_count == 0 ? NULL : &held[held_count - 1];
    if (last != NULL && last->used + size <= last->size) {
        return last;
    }
    held_buffer fresh = {0};
    size_t most_records = 0;
    request(&fresh.bytes, &fresh.size, &most_records);
    if (fresh.bytes == NULL) {
        return NULL;
    }
    if ((uintptr_t)fresh.bytes % 8 != 0 || held_count == MOST_BUFFERS) {
        fail("a buffer is not aligned, or none is ever taken back");
    }
    held[held_count] = fresh;
    return &held[held_count++];
}

static void record(work one, int64_t origin_ns)
{
    size_t size = record_size[one.record.any.kind];
    held_buffer *room = find_room(size);
    if (room == NULL) {
        lost++;
        return;
    }
    int64_t clock_lead_ns = read_clock == NULL ? 0 : (int64_t)read_clock() - clock_unix_ns();
    origin_ns += llabs(clock_lead_ns) > NS_PER_SECOND ? clock_lead_ns : 0;
    one.record.copy.start = (uint64_t)(origin_ns + one.start_ns);
    one.record.copy.end = (uint64_t)(origin_ns + one.end_ns);
    memcpy(room->bytes + room->used, one.record.bytes, size);
    room->used += size;
    room->done_ns = (int64_t)one.record.copy.end;
}

/* With the lock. */
static void launch_what_is_due(void)
{
    bool drops = setting("cupti_drops") > 0;
    for (int64_t now_ns = clock_unix_ns(); work_count > 0; launched++) {
        const work *one = &works[launched % (int64_t)work_count];
        int64_t origin_ns = began_ns + launched / (int64_t)work_count * round_ns;
        if (origin_ns + one->start_ns - lead_ns > now_ns) {
            break;
        }
        if (is_enabled[one->record.any.kind] && drops) {
            lost++;
        } else if (is_enabled[one->record.any.kind]) {
            record(*one, origin_ns);
        }
    }
}

void standin_play(const char *path)
{
    FILE *file = fopen(path, "re");
    pthread_mutex_lock(&lock);
    if (file == NULL || fscanf(file, "%" SCNd64 " %" SCNd64 " %" SCNd64, &round_ns, &lead_ns,
                               &steps_a_round) != 3) {
        fail("cannot read its work");
    }
    while (work_count < MOST_WORK && read_work(file, &works[work_count])) {
        work_count++;
    }
    began_ns = clock_unix_ns() + lead_ns;
    pthread_mutex_unlock(&lock);
    fclose(file);
}

/* Returns once the next step's work is launched. */
void standin_step(void)
{
    int64_t due_ns = began_ns - lead_ns + ++steps_taken * round_ns / steps_a_round;
    int64_t now_ns = clock_unix_ns();
    clock_sleep_ns(due_ns > now_ns ? due_ns - now_ns : 0);
    pthread_mutex_lock(&lock);
    launch_what_is_due();
    pthread_mutex_unlock(&lock);
}

int standin_is_tracing(void)
{
    return is_enabled[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version =
        setting("cupti_version") > 0 ? (uint32_t)setting("cupti_version") : CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
                                                         : "CUPTI_ERROR_UNKNOWN";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = (uint64_t)clock_unix_ns();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    read_clock = funcTimestamp;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    pthread_mutex_lock(&lock);
    if (held_count > 0 && funcBufferCompleted != complete) {
        fail("one profiler would get another's buffers");
    }
    request = funcBufferRequested;
    complete = funcBufferCompleted;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static CUptiResult set_enabled(CUpti_ActivityKind kind, bool value)
{
    pthread_mutex_lock(&lock);
    launch_what_is_due();
    is_enabled[kind] = value;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static void hang_if_set(void)
{
    while (setting("cupti_hangs") > 0) {
        clock_sleep_ns(20 * NS_PER_MS);
    }
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    hang_if_set();
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE) {
        fail("graph tracing was enabled");
    }
    return setting("cupti_refuses") == kind ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES
                                            : set_enabled(kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    return set_enabled(kind, false);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record == NULL ? buffer : (uint8_t *)*record + record_size[(*record)->kind];
    *record = (CUpti_Activity *)next;
    return next < buffer + validBufferSizeBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

static void clear_unfinished(const held_buffer *one, int64_t now_ns)
{
    for (CUpti_Activity *at = NULL;
         cuptiActivityGetNextRecord(one->bytes, one->used, &at) == CUPTI_SUCCESS;) {
        copy_record *times = (copy_record *)at;
        if ((int64_t)times->end > now_ns) {
            times->start = times->end = CUPTI_TIMESTAMP_UNKNOWN;
        }
    }
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    hang_if_set();
    if (setting("cupti_fails") > 0) {
        return CUPTI_ERROR_UNKNOWN;
    }
    pthread_mutex_lock(&lock);
    launch_what_is_due();
    int64_t now_ns = clock_unix_ns();
    while (held_count > 0 &&
           (flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || held[0].done_ns <= now_ns)) {
        clear_unfinished(&held[0], now_ns);
        complete(NULL, 0, held[0].bytes, held[0].size, held[0].used);
        memmove(held, held + 1, --held_count * sizeof *held);
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

#ifndef OLD_DRIVER
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context;
    (void)streamId;
    pthread_mutex_lock(&lock);
    *dropped = lost;
    lost = 0;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}
#endif

CUptiResult cuptiFinalize(void)
{
    fail("it was finalized");
    return CUPTI_ERROR_UNKNOWN;
}

/* Another profiler, which takes the callbacks and the clock as PyTorch's does. */

static size_t others_bytes;

static void other_lends(uint8_t **bytes, size_t *size, size_t *most_records)
{
    *size = 1 << 20;
    *bytes = malloc(*size);
    *most_records = 0;
}

static void other_takes(CUcontext context, uint32_t stream, uint8_t *bytes, size_t size,
                        size_t used)
{
    (void)context;
    (void)stream;
    (void)size;
    others_bytes += used;
    free(bytes);
}

static uint64_t other_clock(void)
{
    return (uint64_t)clock_monotonic_ns();
}

void standin_other_starts(void)
{
    if (standin_is_tracing()) {
        fail("two profilers at once");
    }
    cuptiActivityRegisterTimestampCallback(other_clock);
    cuptiActivityRegisterCallbacks(other_lends, other_takes);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

/* Returns whether it got any records. */
int standin_other_stops(void)
{
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return others_bytes > 0;
}
