#include "agent/host_samples.h"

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

void host_samples_init(host_samples *samples, int pid)
{
    samples->pid = pid;
    buffer text = {0};
    for (span rest = span_of(file_read_text(&text, "/proc/%d/cgroup", pid)); rest.size > 0;) {
        span path = span_take_until(&rest, '\n');
        span_take_until(&path, ':');
        span controllers = span_take_until(&path, ':');
        bool is_version1 = span_is(controllers, "cpu") || span_starts_with(controllers, "cpu,");
        if (!is_version1 && (controllers.size > 0 || samples->cgroup_file[0] != '\0')) {
            continue;
        }
        const char *mount = is_version1 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
        snprintf(samples->cgroup_file, sizeof samples->cgroup_file, "%s%.*s/cpu.stat", mount,
                 SPAN_PRINT(path));
        if (access(samples->cgroup_file, R_OK) != 0) {
            /* A container sees its own group at the top, whatever the path says. */
            snprintf(samples->cgroup_file, sizeof samples->cgroup_file, "%s/cpu.stat", mount);
        }
    }
    buffer_release(&text);
}

int64_t host_process_cpu_ns(int pid)
{
    clockid_t clock = 0;
    struct timespec used;
    if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
        return -1;
    }
    return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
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
    int64_t cpu_ns = host_process_cpu_ns(samples->pid);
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

    const char *group = file_read_text(&text, "%s", samples->cgroup_file);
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

void host_samples_update(host_samples *samples, int step_thread, uint64_t ticks)
{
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
        sample->ticks = ticks;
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
