#include "analysis/common/gpu_totals.h"

#include <math.h>
#include <stdio.h>

size_t gpu_totals_of(const host_summary *summary, gpu_totals out[GPU_MAX_CARDS])
{
    for (int number = 0; number < GPU_MAX_CARDS; number++) {
        out[number] = (gpu_totals){.number = number};
        for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
            out[number].mean[i] = out[number].most[i] = NAN;
        }
    }
    for (size_t i = 0; i < summary->counters.count; i++) {
        const counter_total *total = &summary->counters.items[i];
        int number = 0;
        gpu_counter which = 0;
        if (gpu_counter_named(summary_name(summary, (name_id)total->name), &number, &which)) {
            out[number].samples = MAX_OF(out[number].samples, total->count);
            out[number].mean[which] = total->mean;
            out[number].most[which] = total->maximum;
        }
    }
    size_t count = 0;
    for (size_t i = 0; i < GPU_MAX_CARDS; i++) {
        if (out[i].samples > 0) {
            out[count++] = out[i];
        }
    }
    return count;
}

span gpu_card_name(const host_summary *summary, int number)
{
    char key[16];
    snprintf(key, sizeof key, GPU_CARD_FORMAT, number);
    return summary_fact_value(summary, key);
}
