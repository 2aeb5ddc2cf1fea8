#include "agent/sources/gpu_samples.h"

#include "base/text.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define PERIOD_NS (250 * NS_PER_MS)
#define STALE_NS (5 * NS_PER_SECOND)

enum { SAMPLES_KEPT = 4096, UUID_CAPACITY = 40, KEY_CAPACITY = 48 };

typedef struct gpu_sample {
    uint64_t ticks;
    float values[GPU_COUNTER_COUNT];
} gpu_sample;

typedef struct gpu_card {
    int number;
    char uuid[UUID_CAPACITY];
    char key[KEY_CAPACITY];
    char counter_names[GPU_COUNTER_COUNT][KEY_CAPACITY];

    /* The reading thread's alone. */
    nvml_card nvml;
    stepscope_error open_failure;

    /* Under the lock. */
    char name[GPU_NAME_CAPACITY];
    stepscope_error failure;
    int64_t answered_ns;
    uint64_t count; /* Ever taken. */
    gpu_sample kept[SAMPLES_KEPT];
} gpu_card;

typedef struct gpu_samples {
    _Atomic int references;
    _Atomic bool is_stopped;
    bool has_thread;
    tick_source clock;
    pthread_mutex_t lock;                     /* Never held over a call of NVML. */
    _Atomic(gpu_card *) cards[GPU_MAX_CARDS]; /* By number. */
} gpu_samples;

static void stop(void *watching)
{
    ((gpu_samples *)watching)->is_stopped = true;
}

static void release(void *watching)
{
    gpu_samples *self = watching;
    stop(self);
    if (--self->references == 0) {
        for (size_t i = 0; i < GPU_MAX_CARDS; i++) {
            free(self->cards[i]);
        }
        pthread_mutex_destroy(&self->lock);
        free(self);
    }
}

static void read_card(gpu_samples *self, gpu_card *card)
{
    stepscope_error failure = card->open_failure;
    if (card->nvml.reading_count == 0 && failure.status == STEPSCOPE_OK &&
        nvml_card_open(&card->nvml, card->uuid, &failure) != STEPSCOPE_OK) {
        card->open_failure = failure;
    }
    if (failure.status == STEPSCOPE_OK) {
        (void)nvml_card_read(&card->nvml, &failure);
    }
    pthread_mutex_lock(&self->lock);
    card->failure = failure;
    card->answered_ns = clock_monotonic_ns();
    memcpy(card->name, card->nvml.name, sizeof card->name);
    if (card->open_failure.status == STEPSCOPE_OK) {
        gpu_sample *sample = &card->kept[card->count++ % SAMPLES_KEPT];
        sample->ticks = ticks_read(self->clock);
        memcpy(sample->values, card->nvml.values, sizeof sample->values);
    }
    pthread_mutex_unlock(&self->lock);
}

static void *run(void *context)
{
    gpu_samples *self = context;
    for (; !self->is_stopped; clock_sleep_ns(PERIOD_NS)) {
        for (size_t i = 0; i < GPU_MAX_CARDS; i++) {
            if (self->cards[i] != NULL) {
                read_card(self, self->cards[i]);
            }
        }
    }
    for (size_t i = 0; i < GPU_MAX_CARDS; i++) {
        if (self->cards[i] != NULL) {
            nvml_card_close(&self->cards[i]->nvml);
        }
    }
    release(self);
    return NULL;
}

static void add_card(gpu_samples *self, int number, span uuid)
{
    gpu_card *card = calloc(1, sizeof *card);
    if (card == NULL) {
        return;
    }
    card->number = number;
    card->answered_ns = clock_monotonic_ns();
    text_copy(card->uuid, sizeof card->uuid, uuid);
    snprintf(card->key, sizeof card->key, GPU_CARD_FORMAT, number);
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
        snprintf(card->counter_names[i], KEY_CAPACITY, GPU_CARD_FORMAT ".%s", number,
                 GPU_COUNTERS[i].key);
    }
    self->cards[number] = card;
    if (!self->has_thread) {
        pthread_t thread;
        self->references++;
        self->has_thread = pthread_create(&thread, NULL, run, self) == 0;
        self->references -= !self->has_thread;
        if (self->has_thread) {
            pthread_detach(thread);
        }
    }
}

static void hear(void *context, const control_message *message)
{
    gpu_samples *self = context;
    span cards = span_of(control_is(message, "gpus") ? control_get(message, "cards", "") : "");
    while (cards.size > 0) {
        span uuid = span_take_until(&cards, ',');
        int64_t number = 0;
        if (text_to_int(span_take_until(&uuid, '='), &number) && number >= 0 &&
            number < GPU_MAX_CARDS && self->cards[number] == NULL) {
            add_card(self, (int)number, uuid);
        }
    }
}

static const trainer_observer OBSERVER = {.on_message = hear, .on_exit = stop, .release = release};

static void *attach(trainer *watched)
{
    gpu_samples *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    self->references = 1;
    self->clock = watched->clock.source;
    pthread_mutex_init(&self->lock, NULL);
    return trainer_observe(watched, &OBSERVER, self) ? self : NULL;
}

static gpu_reading latest_of(const gpu_card *card, bool is_stopped)
{
    gpu_reading reading = {.number = card->number};
    memcpy(reading.name, card->name, sizeof reading.name);
    int64_t age_ns = clock_monotonic_ns() - card->answered_ns;
    bool is_fresh = card->count > 0 && age_ns < STALE_NS && !is_stopped;
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
        reading.values[i] = is_fresh ? card->kept[(card->count - 1) % SAMPLES_KEPT].values[i] : NAN;
    }
    if (age_ns >= STALE_NS && !is_stopped) {
        snprintf(reading.problem, sizeof reading.problem, "the driver has not answered for %.0f s",
                 (double)age_ns / NS_PER_SECOND);
    } else if (card->failure.status != STEPSCOPE_OK) {
        text_copy(reading.problem, sizeof reading.problem, span_of(card->failure.message));
    }
    return reading;
}

size_t gpu_latest(const trainer *watched, gpu_reading out[GPU_MAX_CARDS])
{
    gpu_samples *self = trainer_context_of(watched, &OBSERVER);
    size_t count = 0;
    for (size_t i = 0; self != NULL && i < GPU_MAX_CARDS; i++) {
        const gpu_card *card = self->cards[i];
        pthread_mutex_lock(&self->lock);
        if (card != NULL && card->failure.status != STEPSCOPE_UNAVAILABLE) {
            out[count++] = latest_of(card, self->is_stopped);
        }
        pthread_mutex_unlock(&self->lock);
    }
    return count;
}

static void add_samples(const gpu_card *card, ring_snapshot *out)
{
    for (uint64_t i = card->count - MIN_OF(card->count, SAMPLES_KEPT); i < card->count; i++) {
        const gpu_sample *sample = &card->kept[i % SAMPLES_KEPT];
        for (size_t k = 0; k < GPU_COUNTER_COUNT && sample->ticks >= out->from_ticks; k++) {
            ring_snapshot_add_counter(out, card->counter_names[k], sample->ticks,
                                      sample->values[k]);
        }
    }
}

static void add_to_window(window *capture, void *own, void *watching)
{
    (void)own;
    gpu_samples *self = watching;
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < GPU_MAX_CARDS; i++) {
        const gpu_card *card = self->cards[i];
        if (card == NULL || card->failure.status == STEPSCOPE_UNAVAILABLE) {
            continue;
        }
        gpu_reading latest = latest_of(card, self->is_stopped);
        if (latest.problem[0] != '\0') {
            window_note(capture, "GPU %d: %s", card->number, latest.problem);
        }
        if (card->count > 0) {
            ring_snapshot_add_fact(&capture->snapshot, card->key, "%s", card->name);
            add_samples(card, &capture->snapshot);
        }
    }
    pthread_mutex_unlock(&self->lock);
}

const source GPU_SOURCE = {.needs_rings = true, .attach = attach, .close = add_to_window};
