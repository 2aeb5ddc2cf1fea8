#include "formats/hlo/reader.h"

#include "formats/hlo/schema.h"
#include "wire/proto_fields.h"

enum { MAX_TUPLE_DEPTH = 32 };

typedef struct hlo_reader {
    hlo_module *module;
    proto_reader faulty; /* The first cursor that met a fault. */
    bool failed;
} hlo_reader;

/* proto_next(), remembering a fault. */
static bool next(hlo_reader *reader, proto_reader *in, proto_field *field)
{
    bool found = proto_next(in, field);
    if (in->fault != PROTO_SOUND && reader->faulty.fault == PROTO_SOUND) {
        reader->faulty = *in;
    }
    return found;
}

static int64_t find_number(proto_reader in, uint32_t number)
{
    return (int64_t)proto_find(in, number).value;
}

/* Appends every value of a repeated field, packed or not, to the module's ids. */
static hlo_ids read_ids(hlo_reader *reader, proto_reader in, uint32_t number)
{
    hlo_module *module = reader->module;
    size_t first = module->ids.count;
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == number) {
            proto_numbers values = proto_numbers_of(&field);
            for (uint64_t value; proto_next_number(&values, &value);) {
                reader->failed |= !column_push(&module->ids, (int64_t)value);
            }
        }
    }
    return (hlo_ids){(uint32_t)first, (uint32_t)(module->ids.count - first)};
}

static hlo_shape read_shape(proto_reader in, int depth)
{
    hlo_shape shape = {0};
    double elements = 1;
    size_t members = 0;
    for (proto_field field; proto_next(&in, &field);) {
        if (field.number == HLO_SHAPE_ELEMENT_TYPE) {
            shape.element_type = (uint32_t)field.value;
        } else if (field.number == HLO_SHAPE_MEMBERS && depth < MAX_TUPLE_DEPTH) {
            hlo_shape member = read_shape(proto_enter(&in, &field), depth + 1);
            shape.bytes += member.bytes;
            if (members++ == 0) {
                memcpy(shape.dimensions, member.dimensions, sizeof shape.dimensions);
                shape.rank = member.rank;
                shape.first_member_bytes = member.bytes;
            }
        } else if (field.number == HLO_SHAPE_DIMENSIONS) {
            proto_numbers values = proto_numbers_of(&field);
            for (uint64_t value; proto_next_number(&values, &value);) {
                elements *= (double)(int64_t)value;
                if (shape.rank < HLO_MAX_RANK) {
                    shape.dimensions[shape.rank++] = (int64_t)value;
                }
            }
        }
    }
    shape.bytes += elements * hlo_element_bits(shape.element_type) / 8;
    return shape;
}

static void read_instruction(hlo_reader *reader, proto_reader in)
{
    hlo_instruction found = {.computation = (uint32_t)reader->module->computations.count,
                             .operands = read_ids(reader, in, HLO_INSTRUCTION_OPERANDS)};
    found.callees = read_ids(reader, in, HLO_INSTRUCTION_CALLEES);
    for (proto_field field; next(reader, &in, &field);) {
        proto_reader inner = proto_enter(&in, &field);
        switch (field.number) {
        case HLO_INSTRUCTION_NAME:
            found.name = field.bytes;
            break;
        case HLO_INSTRUCTION_OPCODE:
            found.opcode = field.bytes;
            break;
        case HLO_INSTRUCTION_SHAPE:
            found.shape = read_shape(inner, 0);
            break;
        case HLO_INSTRUCTION_METADATA:
            found.op_name = proto_find(inner, HLO_METADATA_OP_NAME).bytes;
            break;
        case HLO_INSTRUCTION_CONVOLUTION:
            found.kernel_output_dimension = find_number(inner, HLO_CONVOLUTION_KERNEL_OUTPUT);
            break;
        case HLO_INSTRUCTION_DOT:
            found.contracted = read_ids(reader, inner, HLO_DOT_LEFT_CONTRACTED);
            break;
        case HLO_INSTRUCTION_TARGET:
            found.target = field.bytes;
            break;
        case HLO_INSTRUCTION_BACKEND_CONFIG:
            found.backend_config = field.bytes;
            break;
        case HLO_INSTRUCTION_ID:
            found.id = (int64_t)field.value;
            break;
        default:
            break;
        }
    }
    reader->failed |= !column_push(&reader->module->instructions, found);
}

static void read_computation(hlo_reader *reader, proto_reader in)
{
    hlo_module *module = reader->module;
    hlo_computation found = {.first_instruction = (uint32_t)module->instructions.count};
    for (proto_field field; next(reader, &in, &field);) {
        if (field.number == HLO_COMPUTATION_NAME) {
            found.name = field.bytes;
        } else if (field.number == HLO_COMPUTATION_ID) {
            found.id = (int64_t)field.value;
        } else if (field.number == HLO_COMPUTATION_INSTRUCTIONS) {
            read_instruction(reader, proto_enter(&in, &field));
        }
    }
    found.instruction_count = (uint32_t)module->instructions.count - found.first_instruction;
    reader->failed |= !column_push(&module->computations, found);
}

static void read_module(hlo_reader *reader, proto_reader in)
{
    for (proto_field field; next(reader, &in, &field);) {
        if (field.number == HLO_MODULE_NAME) {
            reader->module->name = field.bytes;
        } else if (field.number == HLO_MODULE_COMPUTATIONS) {
            read_computation(reader, proto_enter(&in, &field));
        }
    }
}

static void read_buffer(hlo_reader *reader, proto_reader in)
{
    proto_reader place = proto_reader_of(proto_find(in, HLO_BUFFER_DEFINED_AT).bytes);
    hlo_buffer found = {find_number(in, HLO_BUFFER_ID), find_number(in, HLO_BUFFER_SIZE),
                        find_number(in, HLO_BUFFER_COLOR),
                        find_number(place, HLO_LOCATION_INSTRUCTION_ID),
                        proto_find(place, HLO_LOCATION_INSTRUCTION_NAME).bytes};
    reader->failed |= !column_push(&reader->module->buffers, found);
}

static void read_allocation(hlo_reader *reader, proto_reader in)
{
    hlo_module *module = reader->module;
    hlo_allocation found = {find_number(in, HLO_ALLOCATION_INDEX),
                            find_number(in, HLO_ALLOCATION_SIZE),
                            find_number(in, HLO_ALLOCATION_COLOR)};
    found.lifelong_as = find_number(in, HLO_ALLOCATION_IS_PARAMETER) != 0  ? "parameter"
                        : find_number(in, HLO_ALLOCATION_IS_OUTPUT) != 0   ? "output"
                        : find_number(in, HLO_ALLOCATION_IS_CONSTANT) != 0 ? "constant"

                                                                           : NULL;
    found.buffers.first = (uint32_t)module->ids.count;
    for (proto_field field; next(reader, &in, &field);) {
        if (field.number == HLO_ALLOCATION_ASSIGNED) {
            int64_t id = find_number(proto_enter(&in, &field), HLO_ASSIGNED_BUFFER_ID);
            reader->failed |= !column_push(&module->ids, id);
        }
    }
    found.buffers.count = (uint32_t)module->ids.count - found.buffers.first;
    reader->failed |= !column_push(&module->allocations, found);
}

static void read_heap_trace(hlo_reader *reader, proto_reader in)
{
    hlo_module *module = reader->module;
    hlo_heap_trace found = {find_number(in, HLO_TRACE_ALLOCATION),
                            (uint32_t)module->heap_events.count};
    for (proto_field field; next(reader, &in, &field);) {
        if (field.number == HLO_TRACE_EVENTS) {
            proto_reader event = proto_enter(&in, &field);
            hlo_heap_event step = {find_number(event, HLO_EVENT_BUFFER_ID),
                                   find_number(event, HLO_EVENT_SHARED_ID),
                                   proto_find(event, HLO_EVENT_INSTRUCTION_NAME).bytes,
                                   proto_find(event, HLO_EVENT_KIND).value};
            reader->failed |= !column_push(&module->heap_events, step);
        }
    }
    found.event_count = (uint32_t)module->heap_events.count - found.first_event;
    reader->failed |= !column_push(&module->heap_traces, found);
}

static void read_assignment(hlo_reader *reader, proto_reader in)
{
    for (proto_field field; next(reader, &in, &field);) {
        if (field.number == HLO_ASSIGNMENT_BUFFERS) {
            read_buffer(reader, proto_enter(&in, &field));
        } else if (field.number == HLO_ASSIGNMENT_ALLOCATIONS) {
            read_allocation(reader, proto_enter(&in, &field));
        } else if (field.number == HLO_ASSIGNMENT_TRACES) {
            read_heap_trace(reader, proto_enter(&in, &field));
        }
    }
}

stepscope_status hlo_proto_read(span bytes, hlo_module *out, stepscope_error *error)
{
    hlo_reader reader = {.module = out};
    proto_reader in = proto_reader_of(bytes);
    for (proto_field field; next(&reader, &in, &field);) {
        if (field.number == HLO_PROTO_MODULE) {
            read_module(&reader, proto_enter(&in, &field));
        } else if (field.number == HLO_PROTO_ASSIGNMENT) {
            read_assignment(&reader, proto_enter(&in, &field));
        }
    }
    return reader.failed ? error_no_memory(error) : proto_status(&reader.faulty, error);
}
