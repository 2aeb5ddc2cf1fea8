#include "agent/sources/host_samples.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PERIOD_NS (250 * NS_PER_MS)

const char *const HOST_COUNTER_NAMES[HOST_COUNTER_COUNT] = {
    "host.process_cpu_percent",
    "host.machine_cpu_percent",
    "host.run_queue_wait_percent",
    "host.throttled_percent",
    "host.resident_bytes",
    "host.disk_read_bytes_per_second",
    "host.disk_written_bytes_per_second",
    "host.network_received_bytes_per_second",
    "host.network_sent_bytes_per_second",
};

/* The number that is `skipped` numbers after `label`, or NaN. */
static double number_after(const char *text, const char *label, int skipped)
{
    const char *at = strstr(text, label);
    double value = NAN;
    for (at = at == NULL ? NULL : at + strlen(label); at != NULL && skipped >= 0; skipped--) {
        char *end = NULL;
        value = strtod(at, &end);
        at = end == at ? NULL : end;
    }
    return at == NULL ? NAN : value;
}

static void *attach(trainer *watched)
{
    host_samples *samples = calloc(1, sizeof *samples);
    if (samples != NULL) {
        samples->pid = watched->pid;
        samples->has_cpu_group = cgroup_find("", watched->pid, "cpu", &samples->cpu_group);
    }
    return samples;
}

static void read_network(const char *table, double totals[HOST_COUNTER_COUNT])
{
    enum { SENT_COLUMN = 8 };
    totals[HOST_NETWORK_RECEIVED] = totals[HOST_NETWORK_SENT] = table[0] == '\0' ? NAN : 0;
    for (const char *line = table; (line = strchr(line, ':')) != NULL; line++) {
        totals[HOST_NETWORK_RECEIVED] += number_after(line, ":", 0);
        totals[HOST_NETWORK_SENT] += number_after(line, ":", SENT_COLUMN);
    }
}

/* Each is scaled so that its growth in a second is the counter's value. */
static void read_totals(const host_samples *samples, double totals[HOST_COUNTER_COUNT])
{
    const double percent_per_ns = 100.0 / NS_PER_SECOND;
    static long core_count;
    core_count = core_count > 0 ? core_count : sysconf(_SC_NPROCESSORS_ONLN);
    buffer text = {0};
    int64_t cpu_ns = process_cpu_ns(samples->pid);
    totals[HOST_PROCESS_CPU] = cpu_ns < 0 ? NAN : (double)cpu_ns * percent_per_ns;

    /* /proc/stat would do too, but is slow to produce on a machine with many cores. */
    const char *uptime = file_read_text(&text, "/proc/uptime");
    totals[HOST_MACHINE_CPU] =
        100 * (number_after(uptime, "", 0) - number_after(uptime, "", 1) / (double)core_count);

    char schedule[48];
    snprintf(schedule, sizeof schedule, "task/%d/schedstat", samples->step_thread);
    totals[HOST_RUN_QUEUE_WAIT] =
        number_after(file_read_text(&text, "/proc/%d/%s", samples->pid, schedule), "", 1) *
        percent_per_ns;

    const char *group =
        samples->has_cpu_group ? cgroup_read(&samples->cpu_group, "cpu.stat", &text) : "";
    double throttled_ns = number_after(group, "throttled_usec", 0) * NS_PER_US;
    throttled_ns = isnan(throttled_ns) ? number_after(group, "throttled_time", 0) : throttled_ns;
    totals[HOST_THROTTLED] = throttled_ns * percent_per_ns;

    totals[HOST_RESIDENT] =
        number_after(file_read_text(&text, "/proc/%d/statm", samples->pid), "", 1) *
        (double)sysconf(_SC_PAGESIZE);
    const char *io = file_read_text(&text, "/proc/%d/io", samples->pid);
    totals[HOST_DISK_READ] = number_after(io, "\nread_bytes:", 0);
    totals[HOST_DISK_WRITTEN] = number_after(io, "\nwrite_bytes:", 0);
    read_network(file_read_text(&text, "/proc/net/dev"), totals);
    buffer_release(&text);
}

/* The run-queue wait is that of the thread which marks the steps. */
static void take_sample_if_due(void *watching, trainer *watched)
{
    host_samples *samples = watching;
    int step_thread = trainer_step_thread(watched);
    int64_t now_ns = clock_monotonic_ns();
    if (samples->read_ns != 0 && now_ns - samples->read_ns < PERIOD_NS) {
        return;
    }
    if (step_thread != samples->step_thread) {
        samples->step_thread = step_thread;
        samples->totals[HOST_RUN_QUEUE_WAIT] = NAN;
    }
    double totals[HOST_COUNTER_COUNT];
    read_totals(samples, totals);
    if (samples->read_ns != 0) {
        host_sample *sample = &samples->kept[samples->count++ % HOST_SAMPLES_KEPT];
        sample->ticks = watched->clock.latest.ticks;
        double seconds = (double)(now_ns - samples->read_ns) / NS_PER_SECOND;
        for (size_t i = 0; i < HOST_COUNTER_COUNT; i++) {
            double value =
                i == HOST_RESIDENT ? totals[i] : (totals[i] - samples->totals[i]) / seconds;
            sample->values[i] = value < 0 ? 0 : (float)value;
        }
    }
    memcpy(samples->totals, totals, sizeof totals);
    samples->read_ns = now_ns;
}

static void add_to_window(window *capture, void *own, void *watching)
{
    (void)own;
    const host_samples *samples = watching;
    uint64_t first = samples->count - MIN_OF(samples->count, HOST_SAMPLES_KEPT);
    for (uint64_t i = first; i < samples->count; i++) {
        const host_sample *sample = &samples->kept[i % HOST_SAMPLES_KEPT];
        for (size_t counter = 0; counter < HOST_COUNTER_COUNT; counter++) {
            ring_snapshot_add_counter(&capture->snapshot, HOST_COUNTER_NAMES[counter],
                                      sample->ticks, sample->values[counter]);
        }
    }
    capture->has_data |=
        !trainer_has_rings(capture->trainer) && capture->snapshot.counters.count > 0;
}

const source HOST_SOURCE = {
    .attach = attach, .poll = take_sample_if_due, .detach = free, .close = add_to_window};
