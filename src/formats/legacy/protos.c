/* overview_page.pb, input_pipeline.pb, tensorflow_stats.pb and kernel_stats.pb. */
#include "formats/legacy/readers.h"
#include "wire/proto_fields.h"

#include <inttypes.h>
#include <stdio.h>

enum { INPUT_STEPS = 4, INPUT_OPS = 6, INPUT_ADVICE = 7, ANY_TYPE = 1, ANY_VALUE = 2 };
enum { INPUT_OP_NAME = 1, INPUT_OP_COUNT = 2, INPUT_OP_MS = 3, INPUT_OP_SELF_MS = 5 };
enum { ADVICE_BOTTLENECK = 2, BOTTLENECK_STATEMENT = 2, STEP_NUMBER = 1, STEP_MS = 2 };
enum { OVERVIEW_INPUT = 2, OVERVIEW_ADVICE = 4, OVERVIEW_ENVIRONMENT = 6, ADVICE_STATEMENT = 2 };
enum { ENVIRONMENT_HOSTS = 1, ENVIRONMENT_DEVICE_TYPE = 4, ENVIRONMENT_CORES = 5 };
enum { STATS_WITHOUT_IDLE = 5, STATS_RECORDS = 1 };

enum {
    OP_PLACE = 2,
    OP_TYPE = 3,
    OP_NAME = 4,
    OP_COUNT = 5,
    OP_TOTAL_US = 6,
    OP_MEAN_US = 7,
    OP_SELF_US = 8,
    OP_DEVICE_SHARE = 10,
    OP_HOST_SHARE = 12,
};

enum {
    KERNEL_REPORTS = 1,
    KERNEL_NAME = 1,
    KERNEL_REGISTERS = 2,
    KERNEL_STATIC_BYTES = 3,
    KERNEL_DYNAMIC_BYTES = 4,
    KERNEL_BLOCK = 5,
    KERNEL_GRID = 6,
    KERNEL_TOTAL_NS = 7,
    KERNEL_MIN_NS = 8,
    KERNEL_MAX_NS = 9,
    KERNEL_TENSOR_CORES = 10,
    KERNEL_OP = 12,
    KERNEL_COUNT = 13,
    KERNEL_OCCUPANCY = 14,
};

static proto_reader member(proto_reader in, uint32_t number)
{
    return proto_reader_of(proto_find(in, number).bytes);
}

static double number_of(proto_reader in, uint32_t number)
{
    proto_field field = proto_find(in, number);
    float single = 0;
    memcpy(&single, &field.value, sizeof single);
    return field.type == PROTO_FIXED64   ? proto_double(&field)
           : field.type == PROTO_FIXED32 ? single
                                         : (double)(int64_t)field.value;
}

static legacy_step read_step(proto_reader in)
{
    /* The fields of PerGenericStepDetails. */
    static const struct {
        uint32_t number;
        step_part part;
    } FIELDS[] = {{3, PART_IDLE},          {5, PART_OTHER},   {6, PART_COMPUTE},
                  {7, PART_COMMUNICATION}, {8, PART_COMPUTE}, {9, PART_OTHER},
                  {10, PART_COMPILE},      {11, PART_INPUT},  {12, PART_INPUT},
                  {13, PART_COMMUNICATION}};
    legacy_step one = {
        number_of(in, STEP_NUMBER), number_of(in, STEP_MS) * 1e9, {[PART_CHECKPOINT] = NAN}};
    for (size_t i = 0; i < ARRAY_COUNT(FIELDS); i++) {
        one.part_ps[FIELDS[i].part] += number_of(in, FIELDS[i].number) * 1e9;
    }
    return one;
}

static legacy_steps read_steps(proto_reader in, ready_result *out)
{
    legacy_steps steps = {0};
    for (proto_field field; proto_next(&in, &field);) {
        proto_reader any = proto_enter(&in, &field);
        if (field.number == INPUT_STEPS &&
            span_ends_with(proto_find(any, ANY_TYPE).bytes, "PerGenericStepDetails")) {
            out->tables.failed |= !column_push(&steps, read_step(member(any, ANY_VALUE)));
        } else if (field.number == INPUT_STEPS) {
            table_set_note(&out->tables, "The steps are saved as %.*s, which cannot be read.",
                           SPAN_PRINT(proto_find(any, ANY_TYPE).bytes));
        }
    }
    return steps;
}

stepscope_status legacy_input_proto(span bytes, ready_result *out, stepscope_error *error)
{
    proto_reader in = proto_reader_of(bytes);
    legacy_steps steps = read_steps(in, out);
    legacy_add_input(&steps, out);
    proto_reader bottleneck =
        member(member(member(in, INPUT_ADVICE), ADVICE_BOTTLENECK), ANY_VALUE);
    legacy_add_note(out, proto_find(bottleneck, BOTTLENECK_STATEMENT).bytes);
    for (proto_field field; proto_next(&in, &field);) {
        proto_reader op = proto_enter(&in, &field);
        if (field.number == INPUT_OPS) {
            legacy_add_stage(out, proto_find(op, INPUT_OP_NAME).bytes,
                             number_of(op, INPUT_OP_COUNT), number_of(op, INPUT_OP_MS),
                             number_of(op, INPUT_OP_SELF_MS));
        }
    }
    legacy_finish_stages(out);
    return proto_status(&in, error);
}

static void add_count(ready_result *out, const char *key, double count)
{
    char text[32];
    snprintf(text, sizeof text, "%.0f", count);
    legacy_add_fact(out, span_of(key), span_of(text));
}

stepscope_status legacy_overview_proto(span bytes, ready_result *out, stepscope_error *error)
{
    proto_reader in = proto_reader_of(bytes);
    legacy_steps steps = read_steps(member(in, OVERVIEW_INPUT), out);
    legacy_add_overview(&steps, out);
    proto_reader environment = member(in, OVERVIEW_ENVIRONMENT);
    legacy_add_fact(out, SPAN("device_type"),
                    proto_find(environment, ENVIRONMENT_DEVICE_TYPE).bytes);
    add_count(out, "host_count", number_of(environment, ENVIRONMENT_HOSTS));
    add_count(out, "device_core_count", number_of(environment, ENVIRONMENT_CORES));
    legacy_add_note(out, proto_find(member(in, OVERVIEW_ADVICE), ADVICE_STATEMENT).bytes);
    return proto_check_framing(bytes, error);
}

stepscope_status legacy_ops_proto(span bytes, ready_result *out, stepscope_error *error)
{
    table *rows = table_set_add(&out->tables, "ops", "Ops", OP_COLUMNS);
    proto_reader in = member(proto_reader_of(bytes), STATS_WITHOUT_IDLE);
    for (proto_field field; proto_next(&in, &field);) {
        proto_reader op = proto_enter(&in, &field);
        if (field.number == STATS_RECORDS) {
            table_add(rows, CELL_SPAN(proto_find(op, OP_NAME).bytes),
                      CELL_SPAN(proto_find(op, OP_TYPE).bytes),
                      CELL_SPAN(proto_find(op, OP_PLACE).bytes), CELL(number_of(op, OP_COUNT)),
                      CELL(number_of(op, OP_TOTAL_US)), CELL(number_of(op, OP_SELF_US)),
                      CELL(number_of(op, OP_MEAN_US)),
                      CELL(100 * (number_of(op, OP_DEVICE_SHARE) + number_of(op, OP_HOST_SHARE))));
        }
    }
    return proto_check_framing(bytes, error);
}

static void append_dimensions(buffer *out, proto_reader in, uint32_t number)
{
    for (proto_field field; proto_next(&in, &field);) {
        proto_numbers values = proto_numbers_of(&field);
        for (uint64_t value; field.number == number && proto_next_number(&values, &value);) {
            buffer_printf(out, "%s%" PRIu64, out->size == 0 ? "" : ",", value);
        }
    }
}

static void add_kernel(table *rows, proto_reader in, double all_ns)
{
    buffer grid = {0};
    buffer block = {0};
    append_dimensions(&grid, in, KERNEL_GRID);
    append_dimensions(&block, in, KERNEL_BLOCK);
    double total_ns = number_of(in, KERNEL_TOTAL_NS);
    table_add(rows, CELL_SPAN(proto_find(in, KERNEL_NAME).bytes),
              CELL_SPAN(proto_find(in, KERNEL_OP).bytes), CELL_NONE,
              CELL(number_of(in, KERNEL_COUNT)), CELL(total_ns / 1e3),
              CELL(ratio_of(total_ns, number_of(in, KERNEL_COUNT)) / 1e3),
              CELL(number_of(in, KERNEL_MIN_NS) / 1e3), CELL(number_of(in, KERNEL_MAX_NS) / 1e3),
              CELL_PERCENT(total_ns, all_ns), CELL_NONE, CELL_SPAN(buffer_span(&grid)),
              CELL_SPAN(buffer_span(&block)), CELL(number_of(in, KERNEL_REGISTERS)),
              CELL(number_of(in, KERNEL_STATIC_BYTES) + number_of(in, KERNEL_DYNAMIC_BYTES)),
              CELL(number_of(in, KERNEL_OCCUPANCY)),
              CELL_TEXT(number_of(in, KERNEL_TENSOR_CORES) != 0 ? "yes" : ""));
    buffer_release(&grid);
    buffer_release(&block);
}

stepscope_status legacy_kernels_proto(span bytes, ready_result *out, stepscope_error *error)
{
    table *rows = table_set_add(&out->tables, "kernels", "Kernels", KERNEL_COLUMNS);
    double all_ns = 0;
    proto_reader in = proto_reader_of(bytes);
    for (proto_field field; proto_next(&in, &field);) {
        all_ns += field.number == KERNEL_REPORTS
                      ? number_of(proto_enter(&in, &field), KERNEL_TOTAL_NS)
                      : 0;
    }
    in = proto_reader_of(bytes);
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == KERNEL_REPORTS) {
            add_kernel(rows, proto_enter(&in, &field), all_ns);
        }
    }
    return proto_status(&in, error);
}
