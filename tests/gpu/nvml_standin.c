/* Stands in for libnvidia-ml.so.1 and libcuda.so.1, built against NVIDIA's own headers.
 *
 * The machine has three cards. A trainer sees the last two as 0 and 1, and has a context on its 1.
 * A setting that is missing is not supported. With -DOLD_DRIVER, the newer functions are left out.
 */
#include "agent/sources/nvml_api.h"
#include "standin.h"

#include <cuda.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An old driver has only the functions that are now deprecated. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

SAME(sizeof(nvml_utilization), sizeof(nvmlUtilization_t));
SAME(sizeof(nvml_memory), sizeof(nvmlMemory_t));
SAME(sizeof(nvml_event), sizeof(nvmlEventData_t));
SAME(sizeof(nvml_metric), sizeof(nvmlGpmMetric_t));
SAME(3 * sizeof(uint64_t), sizeof(nvmlProcessInfo_t));
SAME(sizeof(nvml_metrics) >= sizeof(nvmlGpmMetricsGet_t), 1);
SAME_PLACE(nvml_metrics, metrics, nvmlGpmMetricsGet_t, metrics);
SAME(NVML_API_POWER_CAP, nvmlClocksEventReasonSwPowerCap);
SAME(NVML_API_HARDWARE_SLOWDOWN, nvmlClocksThrottleReasonHwSlowdown);
SAME(NVML_API_SOFTWARE_THERMAL, nvmlClocksEventReasonSwThermalSlowdown);
SAME(NVML_API_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME(NVML_API_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
NVML_API_FUNCTIONS(IS_DECLARED)

enum { CARD_COUNT = 3, USED_CARD = 2, INSTANCE = 7 };

struct nvmlDevice_st {
    int index;
};
struct nvmlGpmSample_st {
    long order; /* 0 until it is taken. */
    int index;
};
struct nvmlEventSet_st {
    int told;
};

static struct nvmlDevice_st cards[CARD_COUNT] = {{0}, {1}, {2}};
static struct nvmlDevice_st instance = {USED_CARD};

static nvmlReturn_t read_value(int index, const char *key, double *out)
{
    while (setting("hangs") > 0) {
        usleep(20000);
    }
    *out = index == USED_CARD ? setting(key) : 0;
    return setting("is_lost") > 0 ? NVML_ERROR_GPU_IS_LOST
           : isnan(*out)          ? NVML_ERROR_NOT_SUPPORTED
                                  : NVML_SUCCESS;
}

/* What only a whole card tells. */
static nvmlReturn_t read_number(nvmlDevice_t device, const char *key, double scale, unsigned *out)
{
    double value = 0;
    nvmlReturn_t result =
        device == &instance ? NVML_ERROR_NOT_SUPPORTED : read_value(device->index, key, &value);
    *out = result == NVML_SUCCESS ? (unsigned)(value * scale + 0.5) : 0;
    return result;
}

static nvmlReturn_t read_long(nvmlDevice_t device, const char *key, unsigned long long *out)
{
    unsigned number = 0;
    nvmlReturn_t result = read_number(device, key, 1, &number);
    *out = number;
    return result;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = CARD_COUNT - 1;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal + 1;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active)
{
    *flags = 0;
    *active = dev == USED_CARD;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        uuid->bytes[i] = (char)(i == 0 ? (size_t)dev : 0xf0 + i);
    }
    return CUDA_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return setting("is_mismatched") > 0 ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_LIB_RM_VERSION_MISMATCH ? "version mismatch" : "failure";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned length)
{
    snprintf(version, length, "580.0");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    *deviceCount = CARD_COUNT;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = &cards[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    int is_split = setting("is_split") > 0;
    for (int index = 0; index < CARD_COUNT; index++) {
        char own[64];
        snprintf(own, sizeof own, "%s-%02xf1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff",
                 is_split ? "MIG" : "GPU", index);
        if (strcmp(uuid, own) == 0) {
            *device = is_split ? &instance : &cards[index];
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    snprintf(name, length, "NVIDIA H200%s", device == &instance ? " MIG 1g.18gb" : "");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    utilization->memory = 1;
    return read_number(device, "utilization_percent", 1, &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    double used = 0;
    nvmlReturn_t result = read_value(device->index, "used_bytes", &used);
    memory->total = (device == &instance ? 16ULL : 140ULL) << 30;
    memory->used = result == NVML_SUCCESS ? (unsigned long long)used : 0;
    memory->free = memory->total - memory->used;
    return result;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    return read_number(device, "watts", 1000, power);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit)
{
    return read_number(device, "most_watts", 1000, limit);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    return read_number(device, type == NVML_CLOCK_SM ? "sm_mhz" : "other", 1, clock);
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    return read_number(device, type == NVML_CLOCK_SM ? "most_mhz" : "other", 1, clock);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    return read_number(device, sensorType == NVML_TEMPERATURE_GPU ? "celsius" : "other", 1, temp);
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t errorType,
                                         nvmlEccCounterType_t counterType,
                                         unsigned long long *eccCounts)
{
    int is_ours =
        errorType == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counterType == NVML_VOLATILE_ECC;
    return read_long(device, is_ours ? "ecc_errors" : "other", eccCounts);
}

#ifdef OLD_DRIVER

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *clocksThrottleReasons)
{
    return read_long(device, "clock_event_reasons", clocksThrottleReasons);
}

#else

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *clocksEventReasons)
{
    return read_long(device, "clock_event_reasons", clocksEventReasons);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t migDevice,
                                                          nvmlDevice_t *device)
{
    *device = &cards[migDevice->index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id)
{
    *id = INSTANCE;
    return device == &instance ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

/* Their ids are the host's, as in a container. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_t *infos)
{
    double count = 0;
    nvmlReturn_t result = read_value(device->index, "processes", &count);
    unsigned room = *infoCount;
    *infoCount = result == NVML_SUCCESS ? (unsigned)count : 0;
    for (unsigned i = 0; i < *infoCount && i < room; i++) {
        infos[i] = (nvmlProcessInfo_t){.pid = 4000000 + i};
    }
    return *infoCount > room ? NVML_ERROR_INSUFFICIENT_SIZE : result;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    *set = calloc(1, sizeof **set);
    return *set == NULL ? NVML_ERROR_MEMORY : NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    free(set);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long eventTypes,
                                      nvmlEventSet_t set)
{
    return device != &instance && set != NULL && eventTypes == nvmlEventTypeXidCriticalError
               ? NVML_SUCCESS
               : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned timeoutms)
{
    double xid = setting("xid");
    if (isnan(xid) || set->told) {
        usleep(1000 * timeoutms);
        return NVML_ERROR_TIMEOUT;
    }
    set->told = 1;
    *data = (nvmlEventData_t){&cards[USED_CARD], nvmlEventTypeXidCriticalError, (unsigned)xid};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *gpmSample)
{
    *gpmSample = calloc(1, sizeof **gpmSample);
    return *gpmSample == NULL ? NVML_ERROR_MEMORY : NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t gpmSample)
{
    free(gpmSample);
    return NVML_SUCCESS;
}

static nvmlReturn_t take_sample(nvmlDevice_t device, nvmlGpmSample_t sample)
{
    static _Atomic long taken;
    double ignored = 0;
    *sample = (struct nvmlGpmSample_st){++taken, device->index};
    return device == &instance ? NVML_ERROR_INVALID_ARGUMENT
                               : read_value(USED_CARD, "sm_percent", &ignored);
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t gpmSample)
{
    return setting("is_split") > 0 ? NVML_ERROR_NOT_SUPPORTED : take_sample(device, gpmSample);
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned gpuInstanceId,
                                 nvmlGpmSample_t gpmSample)
{
    return gpuInstanceId == INSTANCE ? take_sample(device, gpmSample) : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *metricsGet)
{
    static const char *const KEYS[NVML_GPM_METRIC_MAX] = {
        [NVML_GPM_METRIC_SM_UTIL] = "sm_percent",
        [NVML_GPM_METRIC_SM_OCCUPANCY] = "occupancy_percent",
        [NVML_GPM_METRIC_ANY_TENSOR_UTIL] = "tensor_percent",
        [NVML_GPM_METRIC_DRAM_BW_UTIL] = "dram_percent",
        [NVML_GPM_METRIC_FP32_UTIL] = "fp32_percent",
        [NVML_GPM_METRIC_PCIE_TX_PER_SEC] = "pcie_sent_mib",
        [NVML_GPM_METRIC_PCIE_RX_PER_SEC] = "pcie_received_mib",
        [NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC] = "nvlink_sent_mib",
        [NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC] = "nvlink_received_mib",
    };
    if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION || metricsGet->sample1->order == 0 ||
        metricsGet->sample1->order >= metricsGet->sample2->order) {
        return NVML_ERROR_INVALID_ARGUMENT;
    }
    for (unsigned i = 0; i < metricsGet->numMetrics; i++) {
        nvmlGpmMetric_t *metric = &metricsGet->metrics[i];
        const char *key = KEYS[metric->metricId];
        metric->nvmlReturn =
            read_value(metricsGet->sample2->index, key == NULL ? "other" : key, &metric->value);
        metric->value = metric->nvmlReturn == NVML_SUCCESS ? metric->value : 0;
    }
    return NVML_SUCCESS;
}

#endif
