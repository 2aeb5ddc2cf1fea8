#include "agent/api/prometheus.h"

#include "agent/process/throughput.h"
#include "agent/sources/host_samples.h"
#include "base/array.h"
#include "model/gpu/counters.h"
#include "model/step_part.h"

#include <stdio.h>

static const struct {
    const char *name;
    const char *type;
    const char *help;
    const char *key;
    double scale;
} STEP_METRICS[] = {
    {"steps_total", "counter", "Steps finished.", "count", 1},
    {"slow_steps_total", "counter", "Steps far slower than the recent ones.", "slow_count", 1},
    {"step_seconds_total", "counter", "Time spent in steps.", "total_ms", 1e-3},
    {"step_p50_seconds", "gauge", "Median of the recent steps.", "p50_ms", 1e-3},
    {"step_p95_seconds", "gauge", "95th percentile of the recent steps.", "p95_ms", 1e-3},
};

static void write_family(buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP stepscope_%s %s\n# TYPE stepscope_%s %s\n", name, help, name, type);
}

static void write_label(buffer *out, const char *opening, const char *value)
{
    buffer_printf(out, "%s=\"", opening);
    for (; *value != '\0'; value++) {
        if (*value == '\n' || *value == '"' || *value == '\\') {
            buffer_append_char(out, '\\');
        }
        buffer_append_char(out, *value == '\n' ? 'n' : *value);
    }
    buffer_append_char(out, '"');
}

/* `series` and `part` may be NULL. */
static void write_sample(buffer *out, const char *name, const json_t *worker, const json_t *series,
                         const char *part, double value)
{
    buffer_printf(out, "stepscope_%s", name);
    write_label(out, "{worker", json_member_text(worker, "name"));
    if (series != NULL) {
        write_label(out, ",step", json_member_text(series, "name"));
    }
    if (part != NULL) {
        write_label(out, ",part", part);
    }
    buffer_printf(out, "} %.12g\n", value);
}

static void write_steps(buffer *out, const json_t *workers, const char *name, const char *key,
                        const char *part, double scale)
{
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        const json_t *steps = json_object_get(worker, "steps");
        for (size_t k = 0; k < json_array_size(steps); k++) {
            const json_t *series = json_array_get(steps, k);
            double value = part == NULL ? json_member_number(series, key)
                                        : json_member_number(json_object_get(series, key), part);
            write_sample(out, name, worker, series, part, value * scale);
        }
    }
}

static void write_workers(buffer *out, const json_t *workers, const char *name, const char *group,
                          const char *key, double scale)
{
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        const json_t *value =
            json_object_get(group == NULL ? worker : json_object_get(worker, group), key);
        if (json_is_number(value)) {
            write_sample(out, name, worker, NULL, NULL, json_number_value(value) * scale);
        }
    }
}

/* A machine without GPUs has none of their families. */
static void write_gpus(buffer *out, const json_t *workers, const gpu_counter_info *which)
{
    char name[64];
    snprintf(name, sizeof name, "gpu_%s", which->key);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        const json_t *cards = json_object_get(worker, "gpus");
        for (size_t k = 0; k < json_array_size(cards); k++) {
            const json_t *card = json_array_get(cards, k);
            if (!json_is_number(json_object_get(card, which->key))) {
                continue;
            }
            if (count++ == 0) {
                write_family(out, name, "gauge", which->help);
            }
            buffer_printf(out, "stepscope_%s", name);
            write_label(out, "{worker", json_member_text(worker, "name"));
            buffer_printf(out, ",gpu=\"%.0f\"} %.12g\n", json_member_number(card, "number"),
                          json_member_number(card, which->key));
        }
    }
}

void prometheus_write(const json_t *workers, buffer *out)
{
    write_family(out, "worker_up", "gauge",
                 "1 while the worker's process runs and its agent answers.");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        span state = span_of(json_member_text(json_array_get(workers, i), "state"));
        bool is_up = span_is(state, "running") || span_is(state, "starting") ||
                     span_is(state, "stalled") || span_is(state, "suspended");
        write_sample(out, "worker_up", json_array_get(workers, i), NULL, NULL, is_up);
    }
    write_family(out, "quiet_seconds", "gauge", "Time since a step last finished.");
    write_workers(out, workers, "quiet_seconds", NULL, "quiet_ms", 1e-3);
    for (size_t i = 0; i < THROUGHPUT_KINDS; i++) {
        write_family(out, THROUGHPUT_KEYS[i], "gauge", "Trained on lately, by this worker.");
        write_workers(out, workers, THROUGHPUT_KEYS[i], NULL, THROUGHPUT_KEYS[i], 1);
    }
    for (size_t i = 0; i < ARRAY_COUNT(STEP_METRICS); i++) {
        write_family(out, STEP_METRICS[i].name, STEP_METRICS[i].type, STEP_METRICS[i].help);
        write_steps(out, workers, STEP_METRICS[i].name, STEP_METRICS[i].key, NULL,
                    STEP_METRICS[i].scale);
    }
    write_family(out, "step_part_seconds", "gauge", "Mean time of a part of the recent steps.");
    for (step_part part = 0; part <= PART_OTHER; part++) {
        write_steps(out, workers, "step_part_seconds", "split_ms", step_part_name(part), 1e-3);
    }
    for (size_t i = 0; i < HOST_COUNTER_COUNT; i++) {
        const char *name = HOST_COUNTER_NAMES[i] + strlen("host.");
        write_family(out, name, "gauge", "The latest sample of the worker's host.");
        write_workers(out, workers, name, "host", name, 1);
    }
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
        write_gpus(out, workers, &GPU_COUNTERS[i]);
    }
}
