#include "cupti/collector.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "cupti/buffers.h"
#include "cupti/library.h"

#include <stdio.h>
#include <stdlib.h>

/* Two readings of the clocks' difference agree within this, unless the time of day was set. */
#define CLOCK_NOISE_NS (200 * NS_PER_US)

/* CUPTI places the device's times on the host's clock only so well. */
#define TIME_SLACK_NS (100 * NS_PER_MS)

#define RATE_PERIOD_NS (2 * NS_PER_SECOND)
#define MANY_A_SECOND 15000.0
#define BUSY_SHARE 0.85
#define TINY_KERNEL_NS (10 * NS_PER_US)

static const char LAUNCH_BOUND[] =
    "the job is bound by launching small kernels, and tracing them makes such a job 13% to 49% "
    "slower; run it without --gpu-kernels for its true pace";

/* False if this thread lost its core each time. */
static bool read_clock_lead(const cupti_api *api, int64_t *lead_ns)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t theirs_ns = 0;
        int64_t before_ns = clock_monotonic_ns();
        int result = api->get_time(&theirs_ns);
        int64_t after_ns = clock_monotonic_ns();
        if (result == CUPTI_API_OK && after_ns - before_ns < CLOCK_NOISE_NS / 4) {
            *lead_ns = (int64_t)(theirs_ns - (uint64_t)(before_ns + after_ns) / 2);
            return true;
        }
    }
    return false;
}

static void note_loss(collector *self)
{
    self->broken_ns = clock_monotonic_ns();
    self->from_ns = 0;
}

void collector_begin(collector *self)
{
    size_t ignored = 0;
    self->api->count_dropped(NULL, 0, &ignored);
    (void)read_clock_lead(self->api, &self->clock_lead_ns);
    self->from_ns = self->broken_ns = 0;
    self->began_ns = clock_monotonic_ns();
    self->rate = (work_rate){self->began_ns};
}

/* As PyTorch's profiler names it. */
static stepscope_name name_copy(const collector *self, const cupti_copy *copy)
{
    static const char *const DIRECTIONS[] = {"(unknown)", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                             "AtoD",      "DtoA", "DtoD", "HtoH", "PtoP"};
    static const char *const MEMORIES[] = {"Unknown",       "Pageable",      "Pinned",
                                           "Device",        "Array",         "Managed",
                                           "Device Static", "Managed Static"};
    char name[64] = "Memset";
    if (copy->kind != CUPTI_API_FILL) {
        snprintf(name, sizeof name, "Memcpy %s (%s -> %s)",
                 DIRECTIONS[copy->direction < ARRAY_COUNT(DIRECTIONS) ? copy->direction : 0],
                 MEMORIES[copy->from < ARRAY_COUNT(MEMORIES) ? copy->from : 0],
                 MEMORIES[copy->to < ARRAY_COUNT(MEMORIES) ? copy->to : 0]);
    }
    return self->output->intern(name);
}

/* With CUPTI's times. False for a kind that another profiler has left on. */
static bool decode(const collector *self, const void *record, ring_record *out)
{
    const cupti_kernel *kernel = record;
    const cupti_copy *copy = record;
    uint32_t kind = *(const uint32_t *)record;
    if (kind == CUPTI_API_KERNEL) {
        *out = (ring_record){kernel->start, kernel->end, device_work_value(kernel->stream, 0),
                             device_work_label(kernel->device, self->output->intern(kernel->name))};
    } else if (kind == CUPTI_API_COPY || kind == CUPTI_API_PEER_COPY || kind == CUPTI_API_FILL) {
        *out = (ring_record){copy->start, copy->end, device_work_value(copy->stream, copy->bytes),
                             device_work_label(copy->device, name_copy(self, copy))};
    } else {
        return false;
    }
    return true;
}

static void read_buffer(void *context, const filled_buffer *filled)
{
    collector *self = context;
    const int64_t now_ns = clock_monotonic_ns();
    int64_t first_ns = 0;
    ring_record work;
    for (const void *record = NULL;
         filled->used > 0 &&
         self->api->next_record(filled->bytes, filled->used, &record) == CUPTI_API_OK;) {
        if (!decode(self, record, &work)) {
            continue;
        }
        work.start -= (uint64_t)self->clock_lead_ns;
        work.end -= (uint64_t)self->clock_lead_ns;
        int64_t start_ns = (int64_t)work.start;
        int64_t end_ns = (int64_t)work.end;
        /* Its times are 0 if CUPTI could not get them. */
        if (start_ns < self->began_ns - TIME_SLACK_NS || end_ns < start_ns ||
            end_ns > now_ns + TIME_SLACK_NS) {
            note_loss(self);
            continue;
        }
        self->output->append(work);
        first_ns = first_ns == 0 ? start_ns : MIN_OF(first_ns, start_ns);
        self->rate.count++;
        self->rate.busy_ns += work.end - work.start;
    }
    /* What was lost may have run until work began that was launched after it. */
    if (self->from_ns == 0 && filled->empty_until_ns > self->broken_ns) {
        self->from_ns = first_ns;
    }
}

static void judge_rate(collector *self, int64_t now_ns)
{
    const work_rate *rate = &self->rate;
    double period_ns = (double)(now_ns - rate->since_ns);
    if (period_ns < RATE_PERIOD_NS) {
        return;
    }
    self->is_launch_bound = (double)rate->count > MANY_A_SECOND * period_ns / NS_PER_SECOND &&
                            ((double)rate->busy_ns < BUSY_SHARE * period_ns ||
                             rate->busy_ns < rate->count * TINY_KERNEL_NS);
    if (self->is_launch_bound && !self->has_warned) {
        log_line("%s", LAUNCH_BOUND);
        self->has_warned = true;
    }
    self->rate = (work_rate){now_ns};
}

static bool has_lost_records(collector *self)
{
    size_t dropped = 0;
    self->api->count_dropped(NULL, 0, &dropped);
    int64_t lead_ns = self->clock_lead_ns;
    bool has_clock_jumped = read_clock_lead(self->api, &lead_ns) &&
                            llabs(lead_ns - self->clock_lead_ns) > CLOCK_NOISE_NS;
    self->clock_lead_ns = has_clock_jumped ? lead_ns : self->clock_lead_ns;
    return buffers_ran_out() || dropped > 0 || has_clock_jumped;
}

static void state_coverage(collector *self, int64_t until_ns)
{
    stepscope_name note = self->is_launch_bound ? self->output->intern(LAUNCH_BOUND) : 0;
    self->output->append((ring_record){(uint64_t)self->from_ns, (uint64_t)until_ns,
                                       (uint64_t)clock_monotonic_ns(),
                                       label_of(RECORD_DEVICE_COVERAGE, RING_NO_SLOT, note)});
}

stepscope_status collector_collect(collector *self, bool is_last, stepscope_error *error)
{
    int64_t now_ns = clock_monotonic_ns();
    TRY(cupti_check(self->api, self->api->flush(is_last ? CUPTI_API_FLUSH_FORCED : 0),
                    "deliver its records", error));
    if (has_lost_records(self)) {
        note_loss(self);
    }
    buffers_read(read_buffer, self);
    judge_rate(self, now_ns);
    if (!is_last) {
        state_coverage(self, buffers_read_until(now_ns));
    }
    return STEPSCOPE_OK;
}
