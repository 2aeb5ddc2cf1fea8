/* A trainer's shared memory: the input is a ring's head, its open scopes, and its records, and is
 * also laid over the names. What the agent makes of it must be a sound XSpace. */
#include "agent/sources/ring_xspace.h"

#include <stdlib.h>

enum { RING_BYTES = LAYOUT_MIN_RING_BYTES, FUZZED_OPEN_SLOTS = 2, FUZZED_NAME_BYTES = 256 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void fill(void *place, size_t size, span *input)
{
    size_t taken = MIN_OF(size, input->size);
    memset(place, 0, size);
    memcpy(place, input->data, taken);
    *input = (span){input->data + taken, input->size - taken};
}

static void ignore_step(void *context, history_step *step, step_series *series)
{
    (void)context;
    (void)step;
    (void)series;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static _Alignas(64) char fixed[LAYOUT_FIXED_BYTES];
    static _Alignas(64) char ring_bytes[LAYOUT_PAGE_BYTES + RING_BYTES];
    static segment_view view;
    ring_header *ring = (ring_header *)ring_bytes;
    view = (segment_view){.header = (segment_header *)fixed,
                          .ring_bytes = RING_BYTES,
                          .ring_count = 1,
                          .rings = {ring}};
    span input = {(const char *)data, size};
    fill(fixed + LAYOUT_PAGE_BYTES, FUZZED_NAME_BYTES, &(span){input.data, input.size});
    fill(ring, 2 * sizeof(uint64_t), &input);
    fill(ring->open, FUZZED_OPEN_SLOTS * sizeof(ring_record), &input);
    fill(ring_records(ring), RING_BYTES, &input);

    step_history history;
    ring_snapshot source;
    spool xspace = {0};
    if (!step_history_init(&history)) {
        abort();
    }
    step_history_update(&history, &view, ignore_step, NULL);
    ring_snapshot_init(&source, &view, 1, STEPSCOPE_LEVEL_VERBOSE);
    ring_snapshot_close(&source);
    ring_snapshot_add_history(&source, &history);
    tick_clock clock = {.ns_per_tick = 0.4};
    ring_xspace_write(&source, &(xspace_plan){&clock, 1, UINT64_C(1) << 40}, &xspace);
    if (framework_xspace_scan(buffer_span(&xspace.tail), &(framework_xspace){0}, NULL) !=
        STEPSCOPE_OK) {
        abort();
    }
    spool_release(&xspace);
    ring_snapshot_release(&source);
    step_history_release(&history);
    return 0;
}
