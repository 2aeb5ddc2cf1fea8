/* Our tables as Google Charts DataTables, which most of TensorBoard's Profile tools reply with. */
#include "render/render.h"
#include "server/tensorboard_shapes.h"

#include <stdio.h>

#define US_TO_MS 1e-3
#define PERCENT_TO_SHARE 1e-2

typedef struct mapped_column {
    const char *id;    /* NULL ends a list. */
    const char *key;   /* Ours; NULL for the row's rank. */
    double scale;      /* 0 leaves the value as it is. */
    const char *where; /* If set, rows of another "where" have 0, as in XProf. */
} mapped_column;

static const mapped_column STEP_COLUMNS[] = {
    {"stepnum", "step"},
    {"stepTimeMs", "step_us", US_TO_MS},
    {"infeedTimeMs", "input_us", US_TO_MS},
    {"deviceCollectivesTimeMs", "communication_us", US_TO_MS},
    {"compileTimeMs", "compile_us", US_TO_MS},
    {"otherTimeMs", "other_us", US_TO_MS},
    {"computeTimeMs", "compute_us", US_TO_MS},
    {"checkpointTimeMs", "checkpoint_us", US_TO_MS},
    {"idleTimeMs", "idle_us", US_TO_MS},
    {"stepName", "name"},
    {"host", "host"},
    {NULL}};

static bool is_at(const table *rows, size_t row, const char *where)
{
    return where == NULL ||
           span_is(table_text(rows, row, table_column_index(rows, "where")), where);
}

static bool is_shown(const table *rows, const mapped_column *column)
{
    return rows == NULL || column->key == NULL || table_column_index(rows, column->key) != NO_INDEX;
}

static bool is_text(const table *rows, const mapped_column *column)
{
    return rows != NULL && column->key != NULL &&
           rows->columns[table_column_index(rows, column->key)].unit == UNIT_TEXT;
}

static void write_cell(json_writer *json, const table *rows, size_t row,
                       const mapped_column *column)
{
    uint32_t index = column->key == NULL ? NO_INDEX : table_column_index(rows, column->key);
    char digits[WHOLE_DIGITS_CAPACITY];
    json_begin_object(json, NULL);
    if (index == NO_INDEX) {
        json_write_int(json, "v", (int64_t)row + 1);
    } else if (is_text(rows, column)) {
        json_write_span(json, "v", table_text(rows, row, index));
    } else if (column->scale == 0 && is_at(rows, row, column->where) &&
               render_whole(table_cell_at(rows, row, index), digits)) {
        json_write_raw(json, "v", span_of(digits));
    } else {
        double value = table_number(rows, row, index) * (column->scale == 0 ? 1 : column->scale);
        json_write_double(json, "v", is_at(rows, row, column->where) ? value : 0);
    }
    json_end_object(json);
}

/* Leaves the table's "p" open. `rows` and `columns` may be NULL. */
static void begin_table(json_writer *json, const table *rows, const mapped_column *columns)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "cols");
    for (const mapped_column *column = columns; column != NULL && column->id != NULL; column++) {
        if (is_shown(rows, column)) {
            json_begin_object(json, NULL);
            json_write_text(json, "id", column->id);
            json_write_text(json, "label", column->id);
            json_write_text(json, "type", is_text(rows, column) ? "string" : "number");
            json_end_object(json);
        }
    }
    json_end_array(json);
    json_begin_array(json, "rows");
    for (size_t row = 0; rows != NULL && row < rows->row_count; row++) {
        json_begin_object(json, NULL);
        json_begin_array(json, "c");
        for (const mapped_column *column = columns; column->id != NULL; column++) {
            if (is_shown(rows, column)) {
                write_cell(json, rows, row, column);
            }
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_object(json, "p");
}

static void end_table(json_writer *json)
{
    json_end_object(json);
    json_end_object(json);
}

static void write_table(json_writer *json, const table *rows, const mapped_column *columns)
{
    begin_table(json, rows, columns);
    end_table(json);
}

/* The row that counts most steps, since TensorBoard has one figure where we have one a series. */
static void write_property(json_writer *json, const char *name, const table *rows,
                           const char *count_key, const char *key, double scale)
{
    if (rows == NULL || rows->row_count == 0) {
        return;
    }
    uint32_t count = table_column_index(rows, count_key);
    size_t chosen = 0;
    for (size_t row = 1; row < rows->row_count; row++) {
        chosen = table_number(rows, row, count) > table_number(rows, chosen, count) ? row : chosen;
    }
    double value = table_number(rows, chosen, table_column_index(rows, key)) * scale;
    char text[64];
    snprintf(text, sizeof text, "%.1f", value);
    if (!isnan(value)) {
        json_write_text(json, name, text);
    }
}

static void write_steps(json_writer *json, const table_set *tables)
{
    const table *steps = table_set_find(tables, "steps");
    begin_table(json, table_set_find(tables, "per_step"), STEP_COLUMNS);
    const table *input = table_set_find(tables, "input");
    write_property(json, "steptime_ms_average", input, "steps", "step_us", US_TO_MS);
    write_property(json, "steptime_ms_average", steps, "count", "mean_us", US_TO_MS);
    write_property(json, "steptime_ms_minimum", steps, "count", "min_us", US_TO_MS);
    write_property(json, "steptime_ms_maximum", steps, "count", "max_us", US_TO_MS);
    write_property(json, "steptime_ms_standard_deviation", steps, "count", "stddev_us", US_TO_MS);
    write_property(json, "infeed_percent_average", input, "steps", "input_percent", 1);
    end_table(json);
}

static void write_environment(json_writer *json, const table *rows)
{
    static const char *const KEYS[][2] = {{"device_type", "device_type"},
                                          {"active_devices", "device_core_count"}};
    static const mapped_column COLUMNS[] = {
        {"host_id", "host"}, {"key", "key"}, {"value", "value"}, {NULL}};
    begin_table(json, rows, COLUMNS);
    for (size_t i = 0; i < ARRAY_COUNT(KEYS) && rows != NULL; i++) {
        size_t row = 0;
        while (row < rows->row_count && !span_is(table_text(rows, row, 1), KEYS[i][0])) {
            row++;
        }
        if (row < rows->row_count) {
            json_write_span(json, KEYS[i][1], table_text(rows, row, 2));
        }
    }
    end_table(json);
}

static void write_verdict(json_writer *json, const table *causes)
{
    static const mapped_column COLUMNS[] = {{"tip_type", "cause"}, {"link", "remedy"}, {NULL}};
    begin_table(json, causes, COLUMNS);
    if (causes != NULL && causes->row_count > 0) {
        json_write_span(json, "bottleneck",
                        table_text(causes, 0, table_column_index(causes, "cause")));
        json_write_span(json, "statement",
                        table_text(causes, 0, table_column_index(causes, "summary")));
    }
    end_table(json);
}

void shape_overview(json_writer *json, const table_set *tables)
{
    enum { TOP_OPS = 10 };
    static const mapped_column OP_IDS[] = {{"selfTimePercent", "self_percent", PERCENT_TO_SHARE},
                                           {"category", "type"},
                                           {"operation", "name"},
                                           {NULL}};
    table *ops = table_set_find(tables, "ops");
    table_keep_first(ops, TOP_OPS);
    json_begin_array(json, NULL);
    write_table(json, ops, OP_IDS);
    write_steps(json, tables);
    write_environment(json, table_set_find(tables, "environment"));
    write_verdict(json, table_set_find(tables, "causes"));
    for (int unused_places = 3; unused_places > 0; unused_places--) {
        write_table(json, NULL, NULL);
    }
    json_end_array(json);
}

void shape_input_pipeline(json_writer *json, const table_set *tables)
{
    static const mapped_column STAGE_IDS[] = {{"opName", "name"},
                                              {"count", "count"},
                                              {"timeInMs", "total_us", US_TO_MS},
                                              {"selfTimeInMs", "self_us", US_TO_MS},
                                              {NULL}};
    json_begin_array(json, NULL);
    write_table(json, NULL, NULL);
    write_steps(json, tables);
    write_table(json, table_set_find(tables, "stages"), STAGE_IDS);
    write_table(json, table_set_find(tables, "causes"),
                (const mapped_column[]){{"link", "remedy"}, {NULL}});
    write_table(json, NULL, NULL);
    json_end_array(json);
}

/* XProf's first table has a row for idle time as well, which is no op. */
void shape_op_stats(json_writer *json, const table_set *tables)
{
    static const mapped_column IDS[] = {
        {"rank"},
        {"host_or_device", "where"},
        {"type", "type"},
        {"operation", "name"},
        {"occurrences", "count"},
        {"total_time", "total_us"},
        {"avg_time", "mean_us"},
        {"total_self_time", "self_us"},
        {"device_total_self_time_percent", "self_percent", PERCENT_TO_SHARE, "Device"},
        {"host_total_self_time_percent", "self_percent", PERCENT_TO_SHARE, "Host"},
        {NULL}};
    json_begin_array(json, NULL);
    write_table(json, table_set_find(tables, "ops"), IDS);
    write_table(json, table_set_find(tables, "ops"), IDS);
    json_end_array(json);
}

void shape_kernel_stats(json_writer *json, const table_set *tables)
{
    static const mapped_column IDS[] = {{"rank"},
                                        {"kernel_name", "name"},
                                        {"registers_per_thread", "registers"},
                                        {"shmem_bytes", "shared_bytes"},
                                        {"block_dim", "block"},
                                        {"grid_dim", "grid"},
                                        {"occupancy_pct", "occupancy_percent"},
                                        {"op_name", "op"},
                                        {"occurrences", "count"},
                                        {"total_duration_us", "total_us"},
                                        {"avg_duration_us", "mean_us"},
                                        {"min_duration_us", "min_us"},
                                        {"max_duration_us", "max_us"},
                                        {NULL}};
    write_table(json, table_set_find(tables, "kernels"), IDS);
}

void shape_hlo_stats(json_writer *json, const table_set *tables)
{
    static const mapped_column IDS[] = {{"rank"},
                                        {"program_id", "program"},
                                        {"category", "category"},
                                        {"hlo_op_name", "name"},
                                        {"tf_op_name", "op"},
                                        {"occurrences", "count"},
                                        {"total_self_time", "self_us"},
                                        {"total_self_time_percent", "percent"},
                                        {"model_flop_rate", "gflops_per_s"},
                                        {"measured_memory_bw", "gb_per_s", 1e9 / (1 << 30)},
                                        {"operational_intensity", "flops_per_byte"},
                                        {"bound_by", "bound_by"},
                                        {NULL}};
    write_table(json, table_set_find(tables, "ops"), IDS);
}

void shape_own_tables(json_writer *json, const table_set *tables)
{
    enum { MAX_COLUMNS = 63 };
    json_begin_array(json, NULL);
    for (size_t i = 0; i < tables->tables.count; i++) {
        const table *rows = tables->tables.items[i];
        mapped_column columns[MAX_COLUMNS + 1] = {0};
        for (size_t j = 0; j < MIN_OF(rows->column_count, MAX_COLUMNS); j++) {
            columns[j] = (mapped_column){rows->columns[j].key, rows->columns[j].key};
        }
        begin_table(json, rows, columns);
        json_write_text(json, "name", rows->name);
        end_table(json);
    }
    json_end_array(json);
}
