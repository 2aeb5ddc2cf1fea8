#include "agent/sources/nvml_card.h"

#include "base/array.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#define LIBRARY "libnvidia-ml.so.1"

/* What changes seldom, or is slow to read, is read once in so many times. */
enum { SLOW_READINGS = 8, MOST_EVENTS_AT_ONCE = 16, NO_FUNCTION = -1 };

#define MEMBER(member, symbol, ...) int (*(member))(__VA_ARGS__);
#define SYMBOL(member, symbol, ...) #symbol,

static struct {
    NVML_API_FUNCTIONS(MEMBER)
} nvml;

static stepscope_error load_failure;

/* An old driver lacks some. */
#define CALL(member, ...) (nvml.member == NULL ? NO_FUNCTION : nvml.member(__VA_ARGS__))
#define HAS(member, ...) (CALL(member, __VA_ARGS__) == NVML_API_OK)

static void load_once(void)
{
    static const char *const SYMBOLS[] = {NVML_API_FUNCTIONS(SYMBOL)};
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        error_write(&load_failure, STEPSCOPE_UNAVAILABLE, LIBRARY " cannot be loaded");
        return;
    }
    for (size_t i = 0; i < ARRAY_COUNT(SYMBOLS); i++) {
        void *address = dlsym(library, SYMBOLS[i]);
        memcpy((char *)&nvml + i * sizeof address, (const void *)&address, sizeof address);
    }
    int result = nvml.init == NULL ? NO_FUNCTION : nvml.init();
    if (result != NVML_API_OK) {
        const char *(*describe)(int) = NULL;
        void *address = dlsym(library, "nvmlErrorString");
        memcpy((void *)&describe, (const void *)&address, sizeof address);
        error_write(&load_failure, STEPSCOPE_IO_ERROR, "NVML did not start: %s",
                    describe == NULL || result == NO_FUNCTION ? "it is too old" : describe(result));
    }
}

static stepscope_status load(stepscope_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    *error = load_failure;
    return load_failure.status;
}

stepscope_status nvml_describe_driver(char *version, size_t capacity, unsigned *card_count,
                                      stepscope_error *error)
{
    TRY(load(error));
    return HAS(driver_version, version, (unsigned)capacity) && HAS(count, card_count)
               ? STEPSCOPE_OK
               : error_set(error, STEPSCOPE_IO_ERROR, "NVML does not list its cards");
}

static void prepare(nvml_card *self)
{
    if (!HAS(name, self->device, self->name, sizeof self->name)) {
        snprintf(self->name, sizeof self->name, "NVIDIA GPU");
    }
    for (size_t i = 0; i < ARRAY_COUNT(self->samples); i++) {
        self->samples[i] = HAS(create_sample, &self->samples[i]) ? self->samples[i] : NULL;
    }
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
        self->values[i] = NAN;
    }
    self->events = HAS(create_events, &self->events) ? self->events : NULL;
    if (self->events != NULL &&
        HAS(register_events, self->whole, NVML_API_EVENT_XID, self->events)) {
        self->values[GPU_XID_ERRORS] = 0;
    }
}

stepscope_status nvml_card_open(nvml_card *self, const char *uuid, stepscope_error *error)
{
    *self = (nvml_card){0};
    TRY(load(error));
    char as_card[64];
    char as_instance[64];
    snprintf(as_card, sizeof as_card, "GPU-%s", uuid);
    snprintf(as_instance, sizeof as_instance, "MIG-%s", uuid);
    if (HAS(by_uuid, as_card, &self->device)) {
        self->whole = self->device;
    } else if (!HAS(by_uuid, as_instance, &self->device) ||
               !HAS(parent, self->device, &self->whole) ||
               !HAS(instance, self->device, &self->instance)) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "NVML does not know %s", as_card);
    }
    prepare(self);
    return STEPSCOPE_OK;
}

stepscope_status nvml_card_open_index(nvml_card *self, unsigned index, stepscope_error *error)
{
    *self = (nvml_card){0};
    TRY(load(error));
    if (!HAS(by_index, index, &self->device)) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "NVML cannot open card %u", index);
    }
    self->whole = self->device;
    prepare(self);
    return STEPSCOPE_OK;
}

static void read_activity(nvml_card *self)
{
    static const struct {
        gpu_counter counter;
        unsigned id;
        double scale;
    } METRICS[] = {
        {GPU_SM, NVML_API_GPM_SM, 1},
        {GPU_OCCUPANCY, NVML_API_GPM_OCCUPANCY, 1},
        {GPU_TENSOR, NVML_API_GPM_TENSOR, 1},
        {GPU_FP32, NVML_API_GPM_FP32, 1},
        {GPU_DRAM, NVML_API_GPM_DRAM, 1},
        {GPU_PCIE_SENT, NVML_API_GPM_PCIE_SENT, 1 << 20},
        {GPU_PCIE_RECEIVED, NVML_API_GPM_PCIE_RECEIVED, 1 << 20},
        {GPU_NVLINK_SENT, NVML_API_GPM_NVLINK_SENT, 1 << 20},
        {GPU_NVLINK_RECEIVED, NVML_API_GPM_NVLINK_RECEIVED, 1 << 20},
    };
    nvml_handle earlier = self->samples[0];
    nvml_handle later = self->samples[1];
    bool had_sample = self->has_sample;
    self->has_sample =
        earlier != NULL && later != NULL &&
        (self->whole == self->device ? HAS(sample, self->device, later)
                                     : HAS(sample_instance, self->whole, self->instance, later));
    self->samples[0] = later;
    self->samples[1] = earlier;
    nvml_metrics asked = {NVML_API_GPM_VERSION, ARRAY_COUNT(METRICS), earlier, later};
    for (size_t i = 0; i < ARRAY_COUNT(METRICS); i++) {
        asked.metrics[i].id = METRICS[i].id;
    }
    bool is_known = had_sample && self->has_sample && HAS(metrics, &asked);
    for (size_t i = 0; i < ARRAY_COUNT(METRICS); i++) {
        nvml_metric metric = asked.metrics[i];
        bool is_sound = is_known && metric.result == NVML_API_OK && metric.value >= 0 &&
                        metric.value <= (METRICS[i].scale == 1 ? 101 : 1e9);
        self->values[METRICS[i].counter] =
            is_sound ? (float)(metric.value * METRICS[i].scale) : NAN;
    }
}

static float flag(bool is_known, bool is_set)
{
    return !is_known ? NAN : is_set ? 100.0F : 0.0F;
}

static void read_clock(nvml_card *self)
{
    float *values = self->values;
    unsigned number = 0;
    values[GPU_CLOCK] = HAS(clock, self->whole, NVML_API_CLOCK_SM, &number) ? (float)number : NAN;
    values[GPU_POWER] = HAS(power, self->whole, &number) ? (float)number / 1000 : NAN;
    values[GPU_TEMPERATURE] =
        HAS(temperature, self->whole, NVML_API_TEMPERATURE_GPU, &number) ? (float)number : NAN;
    uint64_t reasons = 0;
    bool is_known = HAS(reasons, self->whole, &reasons) || HAS(old_reasons, self->whole, &reasons);
    bool is_hot = (reasons & (NVML_API_SOFTWARE_THERMAL | NVML_API_HARDWARE_THERMAL)) != 0;
    bool is_braked = (reasons & (NVML_API_HARDWARE_SLOWDOWN | NVML_API_POWER_BRAKE)) != 0;
    values[GPU_POWER_CAPPED] = flag(is_known, (reasons & NVML_API_POWER_CAP) != 0);
    values[GPU_HOT] = flag(is_known, is_hot);
    values[GPU_BRAKED] = flag(is_known, is_braked && !is_hot);
}

static void read_slow(nvml_card *self)
{
    float *values = self->values;
    unsigned number = 0;
    uint64_t errors = 0;
    values[GPU_POWER_LIMIT] = HAS(power_limit, self->whole, &number) ? (float)number / 1000 : NAN;
    values[GPU_MAX_CLOCK] =
        HAS(max_clock, self->whole, NVML_API_CLOCK_SM, &number) ? (float)number : NAN;
    values[GPU_ECC_ERRORS] =
        HAS(ecc_errors, self->whole, NVML_API_UNCORRECTED, NVML_API_VOLATILE, &errors)
            ? (float)errors
            : NAN;
    /* They are only counted, because in a container their ids may be the host's. */
    enum { ROOM = 256, PROCESS_WORDS = 3 };
    uint64_t processes[ROOM * PROCESS_WORDS];
    number = ROOM;
    values[GPU_OTHER_PROCESSES] =
        HAS(processes, self->device, &number, processes) && number > 0 ? (float)number - 1 : NAN;
}

static void read_events(nvml_card *self)
{
    nvml_event event = {0};
    for (int i = 0; i < MOST_EVENTS_AT_ONCE && !isnan(self->values[GPU_XID_ERRORS]) &&
                    HAS(next_event, self->events, &event, 0);
         i++) {
        self->values[GPU_XID_ERRORS]++;
        self->values[GPU_LAST_XID] = (float)event.data;
    }
}

stepscope_status nvml_card_read(nvml_card *self, stepscope_error *error)
{
    nvml_memory memory = {0};
    int result = CALL(memory, self->device, &memory);
    self->values[GPU_MEMORY_USED] = result == NVML_API_OK ? (float)memory.used : NAN;
    self->values[GPU_MEMORY_TOTAL] = result == NVML_API_OK ? (float)memory.total : NAN;
    nvml_utilization busy = {0};
    self->values[GPU_UTILIZATION] = HAS(utilization, self->device, &busy) ? (float)busy.gpu : NAN;
    read_activity(self);
    read_clock(self);
    read_events(self);
    if (self->reading_count++ % SLOW_READINGS == 0) {
        read_slow(self);
    }
    return result == NVML_API_GPU_IS_LOST
               ? error_set(error, STEPSCOPE_IO_ERROR, "the card has fallen off the bus")
               : STEPSCOPE_OK;
}

void nvml_card_close(nvml_card *self)
{
    for (size_t i = 0; i < ARRAY_COUNT(self->samples); i++) {
        if (self->samples[i] != NULL) {
            (void)CALL(free_sample, self->samples[i]);
        }
    }
    if (self->events != NULL) {
        (void)CALL(free_events, self->events);
    }
    *self = (nvml_card){0};
}
