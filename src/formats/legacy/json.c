/* The JSON per-tool files. Several are Google Charts DataTables, whose columns differ between
 * versions and are looked up by id. Jansson's getters take NULL and the wrong type, so whatever
 * is missing comes out as not measured. */
#include "base/text.h"
#include "formats/legacy/readers.h"
#include "wire/json_tree.h"

#include <stdio.h>

#define FOR_EACH_ITEM(item, array)                                                                 \
    for (size_t item##_index = 0; ((item) = json_array_get(array, item##_index)) != NULL;          \
         item##_index++)

double legacy_json_number(const json_t *value)
{
    double number = 0;
    if (json_is_number(value)) {
        return json_number_value(value);
    }
    return text_to_double(span_of(json_string_value(value)), &number) ? number : NAN;
}

static double number_at(const json_t *object, const char *key)
{
    return legacy_json_number(json_object_get(object, key));
}

static double number_or_zero(const json_t *object, const char *key)
{
    double number = number_at(object, key);
    return isnan(number) ? 0 : number;
}

static span text_at(const json_t *object, const char *key)
{
    return span_of(json_member_text(object, key));
}

static const json_t *cell_at(const json_t *row, size_t column)
{
    return json_object_get(json_array_get(json_object_get(row, "c"), column), "v");
}

static const json_t *cell_with_id(const json_t *data, const json_t *row, const char *id)
{
    const json_t *column;
    FOR_EACH_ITEM(column, json_object_get(data, "cols"))
    {
        if (span_is(text_at(column, "id"), id)) {
            return cell_at(row, column_index);
        }
    }
    return NULL;
}

static double cell_number(const json_t *data, const json_t *row, const char *id)
{
    return legacy_json_number(cell_with_id(data, row, id));
}

static void read_steps(const json_t *data, legacy_steps *steps, ready_result *out)
{
    static const struct {
        const char *id;
        step_part part;
    } COLUMNS[] = {{"computeTimeMs", PART_COMPUTE},
                   {"noninfeedTimeMs", PART_COMPUTE},
                   {"deviceComputeTimeMs", PART_COMPUTE},
                   {"hostComputeTimeMs", PART_COMPUTE},
                   {"inputTimeMs", PART_INPUT},
                   {"infeedTimeMs", PART_INPUT},
                   {"deviceToDeviceTimeMs", PART_COMMUNICATION},
                   {"deviceCollectivesTimeMs", PART_COMMUNICATION},
                   {"compileTimeMs", PART_COMPILE},
                   {"kernelLaunchTimeMs", PART_OTHER},
                   {"outfeedTimeMs", PART_OTHER},
                   {"otherTimeMs", PART_OTHER},
                   {"idleTimeMs", PART_IDLE}};
    const json_t *row;
    FOR_EACH_ITEM(row, json_object_get(data, "rows"))
    {
        legacy_step one = {
            cell_number(data, row, "stepnum"), 0, {NAN, NAN, NAN, NAN, NAN, NAN, NAN}};
        for (size_t i = 0; i < ARRAY_COUNT(COLUMNS); i++) {
            double time_ps = cell_number(data, row, COLUMNS[i].id) * 1e9;
            double *part_ps = &one.part_ps[COLUMNS[i].part];
            if (!isnan(time_ps)) {
                *part_ps = (isnan(*part_ps) ? 0 : *part_ps) + time_ps;
                one.step_ps += time_ps;
            }
        }
        if (cell_with_id(data, row, "stepnum") != NULL) {
            out->tables.failed |= !column_push(steps, one);
        }
    }
}

static void read_properties(const json_t *data, ready_result *out)
{
    const char *key;
    json_t *value;
    json_object_foreach(json_object_get(data, "p"), key, value)
    {
        span text = span_of(json_string_value(value));
        if (span_ends_with(span_of(key), "statement") ||
            span_starts_with(span_of(key), "summary_")) {
            legacy_add_note(out, text);
        } else if (!span_contains(text, "<")) {
            legacy_add_fact(out, span_of(key), text);
        }
    }
}

static void read_other_rows(const json_t *data, ready_result *out)
{
    static const table_column TOP_COLUMNS[] = {
        {"name", UNIT_TEXT}, {"type", UNIT_TEXT}, {"self_percent", UNIT_PERCENT}, {NULL}};
    const json_t *row;
    FOR_EACH_ITEM(row, json_object_get(data, "rows"))
    {
        const char *input_op = json_string_value(cell_with_id(data, row, "opName"));
        const char *top_op = json_string_value(cell_with_id(data, row, "operation"));
        if (input_op != NULL) {
            legacy_add_stage(out, span_of(input_op), cell_number(data, row, "count"),
                             cell_number(data, row, "timeInMs"),
                             cell_number(data, row, "selfTimeInMs"));
        } else if (top_op != NULL) {
            table_add(table_set_get(&out->tables, "top_ops", "Top ops", TOP_COLUMNS),
                      CELL_TEXT(top_op),
                      CELL_TEXT(json_string_value(cell_with_id(data, row, "category"))),
                      CELL(100 * cell_number(data, row, "selfTimePercent")));
        }
        legacy_add_note(out, span_of(json_string_value(cell_with_id(data, row, "link"))));
    }
}

static void read_data_tables(const json_t *root, void (*add_steps)(legacy_steps *, ready_result *),
                             ready_result *out)
{
    legacy_steps steps = {0};
    const json_t *data;
    FOR_EACH_ITEM(data, root)
    {
        if (steps.count == 0) {
            read_steps(data, &steps, out);
        }
    }
    add_steps(&steps, out);
    FOR_EACH_ITEM(data, root)
    {
        read_properties(data, out);
        read_other_rows(data, out);
    }
    legacy_finish_stages(out);
}

void legacy_overview_json(const json_t *root, ready_result *out)
{
    read_data_tables(root, legacy_add_overview, out);
}

void legacy_input_json(const json_t *root, ready_result *out)
{
    read_data_tables(root, legacy_add_input, out);
}

void legacy_chart_json(const json_t *root, ready_result *out)
{
    static const table_column COLUMNS[] = {
        {"label", UNIT_TEXT}, {"series", UNIT_TEXT}, {"value", UNIT_NUMBER}, {NULL}};
    table *rows = table_set_add(&out->tables, "values", "Chart", COLUMNS);
    const json_t *row;
    const json_t *column;
    FOR_EACH_ITEM(row, json_object_get(root, "rows"))
    {
        char number[32];
        snprintf(number, sizeof number, "%.15g", json_number_value(cell_at(row, 0)));
        const char *label =
            json_is_number(cell_at(row, 0)) ? number : json_string_value(cell_at(row, 0));
        FOR_EACH_ITEM(column, json_object_get(root, "cols"))
        {
            double value = legacy_json_number(cell_at(row, column_index));
            if (column_index > 0 && !isnan(value)) {
                span series = text_at(column, "label");
                table_add(rows, CELL_TEXT(label),
                          CELL_SPAN(series.size > 0 ? series : text_at(column, "id")), CELL(value));
            }
        }
    }
}

static void add_cost_row(table *rows, const json_t *node, span name, span category, double whole_ps)
{
    const json_t *metrics = json_object_get(node, "metrics");
    double time_ps = number_at(metrics, "rawTime");
    double share = json_object_get(metrics, "time") != NULL ? number_at(metrics, "time")
                                                            : ratio_of(time_ps, whole_ps);
    double flops = number_at(metrics, "rawFlops");
    double bytes = number_at(metrics, "rawBytesAccessed");
    table_add(rows, CELL_NONE, CELL_SPAN(name), CELL_SPAN(category),
              CELL(number_at(metrics, "occurrences")), CELL_US(time_ps), CELL(100 * share),
              CELL(flops), CELL(bytes), CELL(ratio_of(flops, time_ps) * 1e3),
              CELL(ratio_of(bytes, time_ps) * 1e3), CELL(ratio_of(flops, bytes)), CELL_NONE,
              CELL_PERCENT(number_at(metrics, "flops"), share), CELL_TEXT("profile"),
              CELL_SPAN(text_at(json_object_get(node, "xla"), "provenance")));
}

void legacy_op_profile_json(const json_t *root, ready_result *out)
{
    table *ops = table_set_add(&out->tables, "ops", "Ops", OP_COST_COLUMNS);
    table *categories = table_set_add(&out->tables, "categories", "By category", OP_COST_COLUMNS);
    const json_t *top = json_object_get(root, "byCategory");
    double whole_ps = number_at(json_object_get(top, "metrics"), "rawTime");
    const json_t *category;
    const json_t *op;
    FOR_EACH_ITEM(category, json_object_get(top, "children"))
    {
        add_cost_row(categories, category, SPAN(""), text_at(category, "name"), whole_ps);
        FOR_EACH_ITEM(op, json_object_get(category, "children"))
        {
            add_cost_row(ops, op, text_at(op, "name"), text_at(category, "name"), whole_ps);
        }
    }
    table_sort(ops, "percent", true);
}

static void add_core(table *rows, const json_t *core, const char *id, double step_number)
{
    double part_ps[PART_COUNT] = {[PART_COMPILE] = NAN, [PART_CHECKPOINT] = NAN, [PART_IDLE] = NAN};
    double step_ps = number_or_zero(core, "totalDurationUs") * 1e6;
    part_ps[PART_INPUT] = number_or_zero(core, "hostInfeedDurationUs") * 1e6;
    part_ps[PART_COMPUTE] = number_or_zero(core, "highFlopsComputeUs") * 1e6;
    part_ps[PART_COMMUNICATION] =
        (number_or_zero(core, "sendDurationUs") + number_or_zero(core, "recvDurationUs") +
         number_or_zero(core, "crsDurationUs")) *
        1e6;
    part_ps[PART_OTHER] = fmax(
        step_ps - part_ps[PART_INPUT] - part_ps[PART_COMPUTE] - part_ps[PART_COMMUNICATION], 0);
    table_add(rows, CELL(step_number), CELL_SPAN(text_at(core, "hostName")), CELL_TEXT(id),
              CELL_US(step_ps), PART_CELLS(part_ps), CELL_NONE,
              CELL(number_at(core, "crsDurationUs")));
}

static void add_transfer(table *rows, const json_t *transfer, span name)
{
    double count = number_at(transfer, "occurrences");
    table_add(rows, CELL_SPAN(name), CELL_NONE, CELL(count),
              CELL(count * number_at(transfer, "durationUs")),
              CELL(number_at(transfer, "durationUs")), CELL(number_at(transfer, "dataSize")));
}

void legacy_pod_json(const json_t *root, ready_result *out)
{
    table *steps = table_set_add(&out->tables, "steps", "Each step on each core", POD_COLUMNS);
    table *collectives =
        table_set_add(&out->tables, "collectives", "Collectives", COLLECTIVE_COLUMNS);
    const json_t *one;
    const json_t *transfer;
    FOR_EACH_ITEM(one, json_object_get(json_object_get(root, "podStatsSequence"), "podStatsMap"))
    {
        const char *id;
        json_t *core;
        json_object_foreach(json_object_get(one, "podStatsPerCore"), id, core)
        {
            add_core(steps, core, id, number_or_zero(one, "stepNum"));
        }
        FOR_EACH_ITEM(transfer, json_object_get(one, "allReduceOpDb"))
        {
            add_transfer(collectives, transfer, text_at(transfer, "name"));
        }
        FOR_EACH_ITEM(transfer, json_object_get(one, "channelDb"))
        {
            char name[128];
            snprintf(name, sizeof name, "channel %.0f, core %.0f to %.0f",
                     number_or_zero(transfer, "channelId"), number_or_zero(transfer, "srcCoreId"),
                     number_or_zero(transfer, "dstCoreId"));
            add_transfer(collectives, transfer, span_of(name));
        }
    }
    legacy_add_fact(out, SPAN("device_type"),
                    text_at(json_object_get(root, "runEnvironment"), "tpuType"));
}

static double bytes_in_use(const json_t *stats)
{
    return number_or_zero(stats, "heapAllocatedBytes") +
           number_or_zero(stats, "stackReservedBytes");
}

static void add_allocator(const json_t *allocator, const char *name, ready_result *out)
{
    table *summaries = table_set_get(&out->tables, "allocators", "Allocators", ALLOCATOR_COLUMNS);
    table *live = table_set_get(&out->tables, "live", "Live at the peak", LIVE_BLOCK_COLUMNS);
    table *timeline =
        table_set_get(&out->tables, "timeline", "Use over time", MEMORY_TIMELINE_COLUMNS);
    const json_t *summary = json_object_get(allocator, "profileSummary");
    table_add(summaries, CELL_TEXT(out->host_name), CELL_TEXT(name),
              CELL(bytes_in_use(json_object_get(summary, "peakStats"))),
              CELL_US(number_at(summary, "peakStatsTimePs")),
              CELL(number_at(summary, "peakBytesUsageLifetime")),
              CELL(number_at(summary, "memoryCapacity")));
    const json_t *snapshots = json_object_get(allocator, "memoryProfileSnapshots");
    const json_t *item;
    FOR_EACH_ITEM(item, json_object_get(allocator, "activeAllocations"))
    {
        double index = number_or_zero(item, "snapshotIndex");
        const json_t *block =
            index >= 0 ? json_object_get(json_array_get(snapshots, (size_t)fmin(index, INT32_MAX)),
                                         "activityMetadata")
                       : json_array_get(
                             json_object_get(allocator, "specialAllocations"),
                             (size_t)fmin(fabs(number_or_zero(item, "specialIndex")), INT32_MAX));
        table_add(live, CELL_TEXT(out->host_name), CELL_TEXT(name),
                  CELL_SPAN(text_at(block, "tfOpName")), CELL_SPAN(text_at(block, "tensorShape")),
                  CELL(number_at(item, "numOccurrences")),
                  CELL(number_at(item, "numOccurrences") * number_at(block, "allocationBytes")));
    }
    const json_t *sampled = json_object_get(allocator, "sampledTimelineSnapshots");
    FOR_EACH_ITEM(item, json_array_size(sampled) > 0 ? sampled : snapshots)
    {
        const json_t *stats = json_object_get(item, "aggregationStats");
        table_add(timeline, CELL_TEXT(out->host_name), CELL_TEXT(name),
                  CELL_US(number_or_zero(item, "timeOffsetPs")), CELL(bytes_in_use(stats)),
                  CELL(number_at(stats, "stackReservedBytes")));
    }
    table_sort(live, "bytes", true);
}

void legacy_memory_json(const json_t *root, ready_result *out)
{
    const char *name;
    json_t *allocator;
    json_object_foreach(json_object_get(root, "memoryProfilePerAllocator"), name, allocator)
    {
        add_allocator(allocator, name, out);
    }
}
