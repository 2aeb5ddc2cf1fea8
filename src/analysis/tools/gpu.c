/* What the agent sampled of each GPU, and what the trainer's allocator held. */
#include "analysis/common/gpu_totals.h"
#include "analysis/tools/tools.h"

static const table_column LOAD_COLUMNS[] = {{"host", UNIT_TEXT},
                                            {"gpu", UNIT_ID},
                                            {"name", UNIT_TEXT},
                                            {"utilization_percent", UNIT_PERCENT},
                                            {"sm_percent", UNIT_PERCENT},
                                            {"occupancy_percent", UNIT_PERCENT},
                                            {"tensor_percent", UNIT_PERCENT},
                                            {"fp32_percent", UNIT_PERCENT},
                                            {"dram_percent", UNIT_PERCENT},
                                            {"memory_used_bytes", UNIT_BYTES},
                                            {"memory_total_bytes", UNIT_BYTES},
                                            {NULL}};

static const table_column HEALTH_COLUMNS[] = {{"host", UNIT_TEXT},
                                              {"gpu", UNIT_ID},
                                              {"power_watts", UNIT_NUMBER},
                                              {"clock_mhz", UNIT_NUMBER},
                                              {"temperature_celsius", UNIT_NUMBER},
                                              {"power_capped_percent", UNIT_PERCENT},
                                              {"hot_percent", UNIT_PERCENT},
                                              {"braked_percent", UNIT_PERCENT},
                                              {"ecc_errors", UNIT_COUNT},
                                              {"xid_errors", UNIT_COUNT},
                                              {"other_processes", UNIT_COUNT},
                                              {NULL}};

static const table_column LINK_COLUMNS[] = {{"host", UNIT_TEXT},
                                            {"gpu", UNIT_ID},
                                            {"pcie_sent_bytes_per_second", UNIT_BYTES},
                                            {"pcie_received_bytes_per_second", UNIT_BYTES},
                                            {"nvlink_sent_bytes_per_second", UNIT_BYTES},
                                            {"nvlink_received_bytes_per_second", UNIT_BYTES},
                                            {NULL}};

static void add_card(const host_view *view, const gpu_totals *card, table_set *out)
{
    const double *mean = card->mean;
    const double *most = card->most;
    cell_value host = CELL_TEXT(view->name);
    table_add(table_set_get(out, "load", "Load", LOAD_COLUMNS), host, CELL(card->number),
              CELL_SPAN(gpu_card_name(view->summary, card->number)), CELL(mean[GPU_UTILIZATION]),
              CELL(mean[GPU_SM]), CELL(mean[GPU_OCCUPANCY]), CELL(mean[GPU_TENSOR]),
              CELL(mean[GPU_FP32]), CELL(mean[GPU_DRAM]), CELL(most[GPU_MEMORY_USED]),
              CELL(most[GPU_MEMORY_TOTAL]));
    table_add(table_set_get(out, "health", "Health", HEALTH_COLUMNS), host, CELL(card->number),
              CELL(mean[GPU_POWER]), CELL(mean[GPU_CLOCK]), CELL(most[GPU_TEMPERATURE]),
              CELL(mean[GPU_POWER_CAPPED]), CELL(mean[GPU_HOT]), CELL(mean[GPU_BRAKED]),
              CELL(most[GPU_ECC_ERRORS]), CELL(most[GPU_XID_ERRORS]),
              CELL(most[GPU_OTHER_PROCESSES]));
    if (!isnan(mean[GPU_PCIE_SENT]) || !isnan(mean[GPU_NVLINK_SENT])) {
        table_add(table_set_get(out, "links", "Links", LINK_COLUMNS), host, CELL(card->number),
                  CELL(mean[GPU_PCIE_SENT]), CELL(mean[GPU_PCIE_RECEIVED]),
                  CELL(mean[GPU_NVLINK_SENT]), CELL(mean[GPU_NVLINK_RECEIVED]));
    }
    if (most[GPU_XID_ERRORS] > 0) {
        table_set_note(out, "GPU %d of %s has had Xid error %.0f; the kernel's log says more.",
                       card->number, view->name, most[GPU_LAST_XID]);
    }
}

static counter_total allocator_total(const host_summary *summary, const char *name)
{
    for (size_t i = 0; i < summary->counters.count; i++) {
        if (span_is(summary_name(summary, (name_id)summary->counters.items[i].name), name)) {
            return summary->counters.items[i];
        }
    }
    return (counter_total){.minimum = NAN, .mean = NAN, .maximum = NAN};
}

static void add_allocator(const host_view *view, table_set *out)
{
    static const table_column COLUMNS[] = {{"host", UNIT_TEXT},
                                           {"least_allocated_bytes", UNIT_BYTES},
                                           {"most_allocated_bytes", UNIT_BYTES},
                                           {"reserved_bytes", UNIT_BYTES},
                                           {"peak_bytes", UNIT_BYTES},
                                           {"retries", UNIT_COUNT},
                                           {NULL}};
    const host_summary *summary = view->summary;
    counter_total allocated = allocator_total(summary, ALLOCATED_BYTES_COUNTER);
    if (allocated.count > 0) {
        table_add(table_set_get(out, "allocator", "The allocator, between steps", COLUMNS),
                  CELL_TEXT(view->name), CELL(allocated.minimum), CELL(allocated.maximum),
                  CELL(allocator_total(summary, ALLOCATOR_COUNTERS "reserved_bytes").maximum),
                  CELL(allocator_total(summary, ALLOCATOR_COUNTERS "peak_bytes").maximum),
                  CELL(allocator_total(summary, ALLOCATOR_COUNTERS "retries").maximum));
    }
}

stepscope_status gpu_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    FOR_EACH_HOST(view, input)
    {
        gpu_totals cards[GPU_MAX_CARDS];
        size_t count = gpu_totals_of(view->summary, cards);
        for (size_t i = 0; i < count; i++) {
            add_card(view, &cards[i], out);
        }
    }
    FOR_EACH_HOST(view, input)
    {
        add_allocator(view, out);
    }
    return table_set_status(out, error);
}
