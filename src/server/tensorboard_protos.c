/* Our tables as the two of TensorBoard's Profile replies that are protos in JSON. */
#include "server/tensorboard_shapes.h"

#include <stdio.h>

static span text_at(const table *rows, size_t row, const char *key)
{
    return table_text(rows, row, table_column_index(rows, key));
}

static double number_at(const table *rows, size_t row, const char *key)
{
    return table_number(rows, row, table_column_index(rows, key));
}

static size_t row_count_of(const table *rows)
{
    return rows == NULL ? 0 : rows->row_count;
}

/* Leaves the node open. */
static void begin_node(json_writer *json, const table *rows, size_t row, const char *name_key)
{
    json_begin_object(json, NULL);
    json_write_span(json, "name", text_at(rows, row, name_key));
    json_begin_object(json, "metrics");
    json_write_double(json, "rawTime", number_at(rows, row, "self_us") * 1e6);
    json_write_double(json, "rawFlops", number_at(rows, row, "flops"));
    json_write_double(json, "occurrences", number_at(rows, row, "count"));
    json_begin_array(json, "rawBytesAccessedArray");
    json_write_double(json, NULL, number_at(rows, row, "bytes"));
    json_end_array(json);
    json_end_object(json);
}

/* The groups, each with the ops that have the same text under `key`. */
static void write_tree(json_writer *json, const char *name, const table *groups, const table *ops,
                       const char *key)
{
    json_begin_object(json, name);
    json_write_text(json, "name", strcmp(key, "program") == 0 ? "by_program" : "by_category");
    json_begin_array(json, "children");
    for (size_t group = 0; group < row_count_of(groups); group++) {
        begin_node(json, groups, group, key);
        json_begin_array(json, "children");
        for (size_t row = 0; row < row_count_of(ops); row++) {
            if (span_equal(text_at(ops, row, key), text_at(groups, group, key))) {
                begin_node(json, ops, row, "name");
                json_end_object(json);
            }
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void shape_op_profile(json_writer *json, const table_set *tables)
{
    const table *ops = table_set_find(tables, "ops");
    json_begin_object(json, NULL);
    write_tree(json, "byProgram", table_set_find(tables, "programs"), ops, "program");
    write_tree(json, "byCategory", table_set_find(tables, "categories"), ops, "category");
    json_end_object(json);
}

/* A proto's JSON has 64-bit integers as text. */
static void write_integer(json_writer *json, const char *key, double value)
{
    char text[400];
    snprintf(text, sizeof text, "%.0f", value);
    if (!isnan(value)) {
        json_write_text(json, key, text);
    }
}

static void write_allocator(json_writer *json, const table *allocators, size_t row,
                            const table *samples)
{
    span name = text_at(allocators, row, "allocator");
    json_begin_object(json, name.data);
    json_begin_object(json, "profileSummary");
    write_integer(json, "peakBytesUsageLifetime",
                  number_at(allocators, row, "lifetime_peak_bytes"));
    write_integer(json, "peakStatsTimePs", number_at(allocators, row, "peak_at_us") * 1e6);
    write_integer(json, "memoryCapacity", number_at(allocators, row, "capacity_bytes"));
    json_begin_object(json, "peakStats");
    write_integer(json, "peakBytesInUse", number_at(allocators, row, "peak_bytes"));
    json_end_object(json);
    json_end_object(json);
    json_begin_array(json, "sampledTimelineSnapshots");
    for (size_t i = 0; i < row_count_of(samples); i++) {
        if (span_equal(text_at(samples, i, "allocator"), name)) {
            json_begin_object(json, NULL);
            write_integer(json, "timeOffsetPs", number_at(samples, i, "time_us") * 1e6);
            json_begin_object(json, "aggregationStats");
            write_integer(json, "heapAllocatedBytes", number_at(samples, i, "bytes"));
            json_end_object(json);
            json_end_object(json);
        }
    }
    json_end_array(json);
    json_end_object(json);
}

void shape_memory_profile(json_writer *json, const table_set *tables)
{
    const table *allocators = table_set_find(tables, "allocators");
    json_begin_object(json, NULL);
    json_begin_object(json, "memoryProfilePerAllocator");
    for (size_t row = 0; row < row_count_of(allocators); row++) {
        write_allocator(json, allocators, row, table_set_find(tables, "timeline"));
    }
    json_end_object(json);
    json_write_int(json, "numHosts", 1);
    json_begin_array(json, "memoryIds");
    for (size_t row = 0; row < row_count_of(allocators); row++) {
        json_write_span(json, NULL, text_at(allocators, row, "allocator"));
    }
    json_end_array(json);
    json_write_int(json, "version", 1);
    json_end_object(json);
}
