#include "agent/api/node_status.h"

#include "agent/sources/gpu_samples.h"
#include "agent/sources/host_samples.h"
#include "agent/sources/sources.h"
#include "agent/trigger/hang.h"
#include "wire/json_writer.h"
#include "wire/proto_writer.h"

#include <inttypes.h>
#include <math.h>

/* How far back the history is searched for the recent steps of one name, and for slow ones. */
enum { SEARCHED_STEPS = 8192, SHOWN_SLOW_STEPS = 8 };

/* A series' latest steps. Times are in ticks. */
typedef struct recent_steps {
    const history_step *steps[SERIES_RECENT]; /* Newest first. */
    size_t count;
    double mean;
    double least;
    double most;
    double parts[HISTORY_PARTS];
} recent_steps;

static double paced_ticks(const history_step *step)
{
    return (double)(step->paced_end - step->paced_start);
}

static uint64_t first_searched(const step_history *history, uint64_t end)
{
    return MAX_OF(step_history_first(history), end - MIN_OF(end, SEARCHED_STEPS));
}

static recent_steps find_recent(const step_history *history, const step_series *series)
{
    recent_steps recent = {0};
    uint64_t first = first_searched(history, series->latest_index + 1);
    for (uint64_t i = series->latest_index + 1;
         i > first && recent.count < MIN_OF(series->count, SERIES_RECENT); i--) {
        const history_step *step = step_history_at(history, i - 1);
        if (label_name(step->record.label) == series->name) {
            recent.steps[recent.count++] = step;
        }
    }
    for (size_t i = 0; i < recent.count; i++) {
        double ticks = paced_ticks(recent.steps[i]);
        recent.mean += ticks / (double)recent.count;
        recent.least = i == 0 ? ticks : MIN_OF(recent.least, ticks);
        recent.most = MAX_OF(recent.most, ticks);
        for (size_t part = 0; part < HISTORY_PARTS; part++) {
            recent.parts[part] += recent.steps[i]->part_ticks[part] / (double)recent.count;
        }
    }
    return recent;
}

/* To a microsecond, which keeps the reply short. */
static void write_ms(json_writer *json, const char *key, const trainer *watched, double ticks)
{
    double microseconds = MIN_OF(MAX_OF(trainer_ms(watched, ticks), 0) * 1000 + 0.5, 1e15);
    json_write_double(json, key, (double)(int64_t)microseconds / 1000);
}

/* Over the recent steps and the time since, so that it falls when they stop. While the host steps
 * on, that time is only the wait for the next marker. */
static double steps_per_second(const trainer *watched, const recent_steps *recent)
{
    uint64_t now = watched->clock.latest.ticks;
    uint64_t since = recent->count == 0 ? now : recent->steps[recent->count - 1]->paced_start;
    if (recent->count > 0 && watched->paced.count < watched->history.count) {
        const device_pace *paced = &watched->paced;
        uint64_t expected =
            watched->history.latest_end_ticks + paced->ahead_ticks + paced->step_ticks;
        now = paced->done_ticks + (now > expected ? now - expected : 0);
    }
    return now > since ? 1000 * (double)recent->count / trainer_ms(watched, (double)(now - since))
                       : 0;
}

/* The host has counted the steps, and their times are the device's. */
static void write_series(json_writer *json, const trainer *watched, size_t index)
{
    const step_series *counted = &watched->history.series[index];
    const step_series *series = &watched->paced.series[index];
    recent_steps recent = find_recent(&watched->history, series);
    json_begin_object(json, NULL);
    json_write_span(json, "name", segment_view_name(&watched->view, counted->name));
    json_write_int(json, "count", (int64_t)counted->count);
    json_write_int(json, "slow_count", (int64_t)series->slow_count);
    write_ms(json, "total_ms", watched, (double)series->total_ticks);
    if (counted->latest_index >= step_history_first(&watched->history)) {
        json_write_int(
            json, "number",
            (int64_t)step_history_at(&watched->history, counted->latest_index)->record.value);
    }
    json_write_double(json, "per_second", steps_per_second(watched, &recent));
    write_ms(json, "p50_ms", watched, (double)step_series_percentile(series, 50));
    write_ms(json, "p95_ms", watched, (double)step_series_percentile(series, 95));
    json_begin_object(json, "split_ms");
    double other = recent.mean;
    for (step_part part = 0; part < PART_OTHER; part++) {
        write_ms(json, step_part_name(part), watched, recent.parts[part]);
        other -= recent.parts[part];
    }
    write_ms(json, step_part_name(PART_OTHER), watched, other);
    json_end_object(json);
    json_begin_array(json, "recent_ms");
    for (size_t i = recent.count; i > 0; i--) {
        write_ms(json, NULL, watched, paced_ticks(recent.steps[i - 1]));
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_slow_steps(json_writer *json, const trainer *watched)
{
    const step_history *history = &watched->history;
    json_begin_array(json, "slow_steps");
    size_t shown = 0;
    uint64_t first = first_searched(history, history->count);
    for (uint64_t i = history->count; i > first && shown < SHOWN_SLOW_STEPS; i--) {
        const history_step *step = step_history_at(history, i - 1);
        if (step->typical_ticks == 0) {
            continue;
        }
        shown++;
        json_begin_object(json, NULL);
        json_write_span(json, "name",
                        segment_view_name(&watched->view, label_name(step->record.label)));
        json_write_int(json, "number", (int64_t)step->record.value);
        write_ms(json, "ms", watched, paced_ticks(step));
        write_ms(json, "usual_ms", watched, step->typical_ticks);
        write_ms(json, "ago_ms", watched,
                 (double)(int64_t)(watched->clock.latest.ticks - step->paced_end));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_gpus(json_writer *json, const trainer *watched)
{
    gpu_reading cards[GPU_MAX_CARDS];
    size_t count = gpu_latest(watched, cards);
    json_begin_array(json, "gpus");
    for (const gpu_reading *card = cards; card < cards + count; card++) {
        json_begin_object(json, NULL);
        json_write_int(json, "number", card->number);
        json_write_text(json, "name", card->name);
        json_write_text(json, "problem", card->problem);
        for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
            if (!isnan(card->values[i])) {
                json_write_double(json, GPU_COUNTERS[i].key, round(10.0 * card->values[i]) / 10);
            }
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static const char *state_of(const trainer *watched)
{
    if (watched->state != TRAINER_RUNNING) {
        return watched->state == TRAINER_DIED ? "died" : "exited";
    }
    if (watched->is_suspended) {
        return "suspended";
    }
    if (watched->history.count == 0) {
        return "starting";
    }
    return hang_is_seen(watched) ? "stalled" : "running";
}

static void write_trainer(json_writer *json, const trainer *watched)
{
    const python_plugin *recorder = trainer_recorder(watched);
    json_begin_object(json, NULL);
    json_write_text(json, "name", watched->name);
    json_write_text(json, "state", state_of(watched));
    json_write_text(json, "message", watched->state == TRAINER_DIED ? watched->failure.text : "");
    json_write_int(json, "pid", watched->pid);
    json_write_text(json, "plugin", recorder != NULL ? recorder->name : "native");
    json_write_bool(json, "recording", watched->is_recording);
    json_write_int(json, "quiet_ms", trainer_quiet_ns(watched) / NS_PER_MS);
    /* A rate is told of at a step, so it would stand for ever once they stop. */
    bool is_stepping =
        watched->state == TRAINER_RUNNING &&
        trainer_quiet_ns(watched) < 5 * NS_PER_SECOND + 3 * trainer_usual_step_ns(watched);
    for (size_t i = 0; i < THROUGHPUT_KINDS; i++) {
        if (watched->throughput.rates[i] > 0) {
            json_write_double(json, THROUGHPUT_KEYS[i],
                              is_stepping ? watched->throughput.rates[i] : 0);
        }
    }
    if (watched->paced.awaits_markers) {
        write_ms(json, "ahead_ms", watched, (double)watched->paced.ahead_ticks);
    }
    json_begin_array(json, "steps");
    for (size_t i = 0; i < watched->history.series_count; i++) {
        write_series(json, watched, i);
    }
    json_end_array(json);
    write_slow_steps(json, watched);
    write_gpus(json, watched);
    json_begin_object(json, "host");
    const host_samples *samples = sources_watching(watched, &HOST_SOURCE);
    for (size_t i = 0; i < HOST_COUNTER_COUNT && samples->count > 0; i++) {
        json_write_double(json, HOST_COUNTER_NAMES[i] + strlen("host."),
                          samples->kept[(samples->count - 1) % HOST_SAMPLES_KEPT].values[i]);
    }
    json_end_object(json);
    json_end_object(json);
}

void node_status_write(agent_api *api, buffer *out)
{
    json_writer json = {out};
    json_begin_array(&json, NULL);
    FOR_EACH_TRAINER (each, api->trainers) {
        if (!trainer_is_superseded(each) && !trainer_is_launcher(each)) {
            trainer_update(each);
            write_trainer(&json, each);
        }
    }
    json_end_array(&json);
}

void node_status_write_monitor(agent_api *api, buffer *out)
{
    enum { DATA = 1, RESULT = 10 };
    enum { STEP_MEAN_MS = 4, STEP_LEAST_MS = 5, STEP_MOST_MS = 6, INPUT_PERCENT = 7 };
    buffer text = {0};
    buffer figures = {0};
    uint64_t most_steps = 0;
    FOR_EACH_TRAINER (each, api->trainers) {
        trainer_update(each);
        for (size_t i = 0; i < each->history.series_count; i++) {
            const step_series *series = &each->paced.series[i];
            recent_steps recent = find_recent(&each->history, series);
            span name = segment_view_name(&each->view, each->history.series[i].name);
            buffer_printf(
                &text, "%s %.*s: %" PRIu64 " steps, lately %.3f ms (min %.3f, max %.3f)\n",
                each->name, SPAN_PRINT(name), series->count, trainer_ms(each, recent.mean),
                trainer_ms(each, recent.least), trainer_ms(each, recent.most));
            if (series->count > most_steps && recent.mean > 0) {
                most_steps = series->count;
                figures.size = 0;
                proto_write_double(&figures, STEP_MEAN_MS, trainer_ms(each, recent.mean));
                proto_write_double(&figures, STEP_LEAST_MS, trainer_ms(each, recent.least));
                proto_write_double(&figures, STEP_MOST_MS, trainer_ms(each, recent.most));
                proto_write_double(&figures, INPUT_PERCENT,
                                   100 * recent.parts[PART_INPUT] / recent.mean);
            }
        }
    }
    proto_write_string(out, DATA,
                       text.size > 0 ? buffer_span(&text) : SPAN("No step has finished yet.\n"));
    proto_write_bytes(out, RESULT, buffer_span(&figures));
    buffer_release(&text);
    buffer_release(&figures);
}
