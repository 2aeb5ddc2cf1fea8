#include "cli/status_gpus.h"

#include "base/array.h"
#include "base/text.h"
#include "model/gpu/counters.h"

#include <math.h>

static double value_of(const json_t *card, gpu_counter which)
{
    const json_t *value = json_object_get(card, GPU_COUNTERS[which].key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void append_figures(buffer *out, const json_t *card)
{
    static const struct {
        gpu_counter counter;
        const char *before;
        const char *after;
        double unit;
    } FIGURES[] = {
        {GPU_UTILIZATION, ", busy ", "%", 1},
        {GPU_SM, ", SM ", "%", 1},
        {GPU_TENSOR, ", tensor ", "%", 1},
        {GPU_MEMORY_USED, ", ", "", 1 << 30},
        {GPU_MEMORY_TOTAL, " of ", " GiB", 1 << 30},
        {GPU_POWER, ", ", " W", 1},
        {GPU_CLOCK, ", ", " MHz", 1},
        {GPU_TEMPERATURE, ", ", " C", 1},
    };
    for (size_t i = 0; i < ARRAY_COUNT(FIGURES); i++) {
        double value = value_of(card, FIGURES[i].counter) / FIGURES[i].unit;
        if (!isnan(value)) {
            buffer_printf(out, "%s%.0f%s", FIGURES[i].before, value, FIGURES[i].after);
        }
    }
}

static void append_troubles(buffer *out, const json_t *card)
{
    buffer_append_text(out, value_of(card, GPU_HOT) > 0 ? "; slowed by heat" : "");
    buffer_append_text(out, value_of(card, GPU_BRAKED) > 0 ? "; slowed by its hardware" : "");
    if (value_of(card, GPU_ECC_ERRORS) > 0) {
        buffer_printf(out, "; %.0f uncorrected memory errors", value_of(card, GPU_ECC_ERRORS));
    }
    if (value_of(card, GPU_XID_ERRORS) > 0) {
        buffer_printf(out, "; Xid %.0f", value_of(card, GPU_LAST_XID));
    }
    if (value_of(card, GPU_OTHER_PROCESSES) > 0) {
        buffer_printf(out, "; shared with %.0f more", value_of(card, GPU_OTHER_PROCESSES));
    }
    const char *problem = json_member_text(card, "problem");
    buffer_printf(out, "%s%s", problem[0] == '\0' ? "" : "; ", problem);
}

/* Summed, which is right where each worker has data of its own. */
static void append_rate(buffer *out, const json_t *workers, const char *key, const char *unit)
{
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(workers); i++) {
        double rate = json_member_number(json_array_get(workers, i), key);
        sum += rate;
        count += rate > 0;
    }
    if (count > 0) {
        buffer_printf(out, "%.*f %s a second%s\n", sum < 100 ? 1 : 0, sum, unit,
                      count > 1 ? ", over all workers" : "");
    }
}

void status_append_gpus(buffer *out, const json_t *workers)
{
    append_rate(out, workers, "samples_per_second", "samples");
    append_rate(out, workers, "tokens_per_second", "tokens");
    buffer line = {0};
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        const json_t *cards = json_object_get(worker, "gpus");
        for (size_t k = 0; k < json_array_size(cards); k++) {
            const json_t *card = json_array_get(cards, k);
            const char *name = json_member_text(card, "name");
            buffer_append_text(out, line.size == 0 ? "\n" : "");
            line.size = 0;
            buffer_printf(&line, "%s: GPU %.0f%s%s", json_member_text(worker, "name"),
                          json_member_number(card, "number"), name[0] == '\0' ? "" : ", ", name);
            append_figures(&line, card);
            append_troubles(&line, card);
            text_append_printable(out, buffer_span(&line));
            buffer_append_char(out, '\n');
        }
    }
    buffer_release(&line);
}
