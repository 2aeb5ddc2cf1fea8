/* The part of NVML's interface that we call, so that building needs none of NVIDIA's files.
 * tests/gpu/nvml_standin.c holds these layouts and numbers against NVIDIA's header. */
#pragma once

#include <stdint.h>

typedef void *nvml_handle; /* A device, a GPM sample or an event set. */

enum {
    NVML_API_OK = 0,
    NVML_API_GPU_IS_LOST = 15,

    NVML_API_CLOCK_SM = 1,
    NVML_API_TEMPERATURE_GPU = 0,
    NVML_API_UNCORRECTED = 1,
    NVML_API_VOLATILE = 0,
    NVML_API_EVENT_XID = 8,

    NVML_API_POWER_CAP = 0x4,
    NVML_API_HARDWARE_SLOWDOWN = 0x8, /* Comes with either of the last two, or alone. */
    NVML_API_SOFTWARE_THERMAL = 0x20,
    NVML_API_HARDWARE_THERMAL = 0x40,
    NVML_API_POWER_BRAKE = 0x80,

    NVML_API_GPM_VERSION = 1,
    NVML_API_GPM_SM = 2,
    NVML_API_GPM_OCCUPANCY = 3,
    NVML_API_GPM_TENSOR = 5,
    NVML_API_GPM_DRAM = 10,
    NVML_API_GPM_FP32 = 12,
    NVML_API_GPM_PCIE_SENT = 20, /* These four in MiB a second. */
    NVML_API_GPM_PCIE_RECEIVED = 21,
    NVML_API_GPM_NVLINK_RECEIVED = 60,
    NVML_API_GPM_NVLINK_SENT = 61,
    NVML_API_GPM_ROOM = 1024, /* The array grows with each release. */
};

typedef struct nvml_utilization {
    unsigned gpu;
    unsigned memory;
} nvml_utilization;

typedef struct nvml_memory {
    uint64_t total;
    uint64_t free;
    uint64_t used;
} nvml_memory;

typedef struct nvml_event {
    nvml_handle device;
    uint64_t type;
    uint64_t data;
    unsigned instances[2];
} nvml_event;

typedef struct nvml_metric {
    unsigned id;
    int result;
    double value;
    const char *texts[3];
} nvml_metric;

typedef struct nvml_metrics {
    unsigned version;
    unsigned count;
    nvml_handle earlier;
    nvml_handle later;
    nvml_metric metrics[NVML_API_GPM_ROOM];
} nvml_metrics;

/* Each is a member's name, its symbol, and its parameters. All return an nvmlReturn_t. */
#define NVML_API_FUNCTIONS(X)                                                                      \
    X(init, nvmlInit_v2, void)                                                                     \
    X(driver_version, nvmlSystemGetDriverVersion, char *, unsigned)                                \
    X(count, nvmlDeviceGetCount_v2, unsigned *)                                                    \
    X(by_index, nvmlDeviceGetHandleByIndex_v2, unsigned, nvml_handle *)                            \
    X(by_uuid, nvmlDeviceGetHandleByUUID, const char *, nvml_handle *)                             \
    X(name, nvmlDeviceGetName, nvml_handle, char *, unsigned)                                      \
    X(parent, nvmlDeviceGetDeviceHandleFromMigDeviceHandle, nvml_handle, nvml_handle *)            \
    X(instance, nvmlDeviceGetGpuInstanceId, nvml_handle, unsigned *)                               \
    X(utilization, nvmlDeviceGetUtilizationRates, nvml_handle, nvml_utilization *)                 \
    X(memory, nvmlDeviceGetMemoryInfo, nvml_handle, nvml_memory *)                                 \
    X(power, nvmlDeviceGetPowerUsage, nvml_handle, unsigned *)                                     \
    X(power_limit, nvmlDeviceGetEnforcedPowerLimit, nvml_handle, unsigned *)                       \
    X(clock, nvmlDeviceGetClockInfo, nvml_handle, int, unsigned *)                                 \
    X(max_clock, nvmlDeviceGetMaxClockInfo, nvml_handle, int, unsigned *)                          \
    X(temperature, nvmlDeviceGetTemperature, nvml_handle, int, unsigned *)                         \
    X(reasons, nvmlDeviceGetCurrentClocksEventReasons, nvml_handle, uint64_t *)                    \
    X(old_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, nvml_handle, uint64_t *)             \
    X(ecc_errors, nvmlDeviceGetTotalEccErrors, nvml_handle, int, int, uint64_t *)                  \
    X(processes, nvmlDeviceGetComputeRunningProcesses_v3, nvml_handle, unsigned *, void *)         \
    X(create_events, nvmlEventSetCreate, nvml_handle *)                                            \
    X(register_events, nvmlDeviceRegisterEvents, nvml_handle, uint64_t, nvml_handle)               \
    X(next_event, nvmlEventSetWait_v2, nvml_handle, nvml_event *, unsigned)                        \
    X(free_events, nvmlEventSetFree, nvml_handle)                                                  \
    X(create_sample, nvmlGpmSampleAlloc, nvml_handle *)                                            \
    X(free_sample, nvmlGpmSampleFree, nvml_handle)                                                 \
    X(sample, nvmlGpmSampleGet, nvml_handle, nvml_handle)                                          \
    X(sample_instance, nvmlGpmMigSampleGet, nvml_handle, unsigned, nvml_handle)                    \
    X(metrics, nvmlGpmMetricsGet, nvml_metrics *)
