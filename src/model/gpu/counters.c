#include "model/gpu/counters.h"

#include "base/text.h"

const gpu_counter_info GPU_COUNTERS[GPU_COUNTER_COUNT] = {
    {"utilization_percent", "Time in which any kernel ran."},
    {"sm_percent", "Multiprocessors that had work."},
    {"occupancy_percent", "Warps resident, of the most that fit."},
    {"tensor_percent", "Time in which the tensor cores worked."},
    {"fp32_percent", "Time in which the plain FP32 units worked."},
    {"dram_percent", "Memory bandwidth used."},
    {"pcie_sent_bytes_per_second", "PCIe traffic from the card."},
    {"pcie_received_bytes_per_second", "PCIe traffic to the card."},
    {"nvlink_sent_bytes_per_second", "NVLink traffic from the card."},
    {"nvlink_received_bytes_per_second", "NVLink traffic to the card."},
    {"memory_used_bytes", "Memory held by all processes."},
    {"memory_total_bytes", "The card's memory."},
    {"power_watts", "Power drawn."},
    {"power_limit_watts", "The power cap."},
    {"clock_mhz", "The multiprocessors' clock."},
    {"max_clock_mhz", "Their highest clock."},
    {"temperature_celsius", "The chip's temperature."},
    {"power_capped_percent", "100 while the power cap lowers the clock, as in any busy job."},
    {"hot_percent", "100 while heat lowers the clock."},
    {"braked_percent", "100 while the hardware lowers the clock for another reason."},
    {"ecc_errors", "Uncorrected memory errors since the driver was loaded."},
    {"xid_errors", "Xid errors since the trainer began to use the card."},
    {"last_xid", "The latest Xid error's number."},
    {"other_processes", "Processes on the card besides the trainer."},
};

bool gpu_counter_named(span name, int *card, gpu_counter *which)
{
    span prefix = span_take_until(&name, '.');
    int64_t number = 0;
    if (!span_starts_with(prefix, "gpu") ||
        !text_to_int((span){prefix.data + 3, prefix.size - 3}, &number) || number < 0 ||
        number >= GPU_MAX_CARDS) {
        return false;
    }
    *card = (int)number;
    for (*which = 0; *which < GPU_COUNTER_COUNT; ++*which) {
        if (span_is(name, GPU_COUNTERS[*which].key)) {
            return true;
        }
    }
    return false;
}

bool counter_is_of_gpu(span name)
{
    int card = 0;
    gpu_counter which = 0;
    return gpu_counter_named(name, &card, &which) || span_is(name, ALLOCATED_BYTES_COUNTER);
}
