#include "model/hlo.h"

#include <inttypes.h>

static const struct {
    const char *name;
    unsigned bits;
} ELEMENTS[] = {
    [1] = {"pred", 8},   [2] = {"s8", 8},      [3] = {"s16", 16},  [4] = {"s32", 32},
    [5] = {"s64", 64},   [6] = {"u8", 8},      [7] = {"u16", 16},  [8] = {"u32", 32},
    [9] = {"u64", 64},   [10] = {"f16", 16},   [11] = {"f32", 32}, [12] = {"f64", 64},
    [13] = {"tuple", 0}, [14] = {"opaque", 0}, [15] = {"c64", 64}, [16] = {"bf16", 16},
    [17] = {"token", 0}, [18] = {"c128", 128}, [19] = {"f8", 8},   [20] = {"f8", 8},
    [21] = {"s4", 4},    [22] = {"u4", 4},     [23] = {"f8", 8},   [24] = {"f8", 8},
    [25] = {"f8", 8},    [26] = {"s2", 2},     [27] = {"u2", 2},   [28] = {"f8", 8},
    [29] = {"f8", 8},    [30] = {"s1", 1},     [31] = {"u1", 1},   [32] = {"f4", 4},
    [33] = {"f8", 8},    [34] = {"buffer", 0}, [35] = {"f6", 6},   [36] = {"f6", 6},
};

unsigned hlo_element_bits(uint32_t element_type)
{
    return element_type < ARRAY_COUNT(ELEMENTS) ? ELEMENTS[element_type].bits : 0;
}

uint32_t hlo_element_named(const char *name)
{
    for (uint32_t type = 1; type < ARRAY_COUNT(ELEMENTS); type++) {
        if (strcasecmp(ELEMENTS[type].name, name) == 0) {
            return type;
        }
    }
    return 0;
}

void hlo_append_shape(buffer *out, const hlo_shape *shape)
{
    bool known = shape->element_type > 0 && shape->element_type < ARRAY_COUNT(ELEMENTS);
    buffer_append_text(out, known ? ELEMENTS[shape->element_type].name : "?");
    if (hlo_element_bits(shape->element_type) > 0) {
        buffer_append_char(out, '[');
        for (uint32_t i = 0; i < shape->rank; i++) {
            buffer_printf(out, "%s%" PRId64, i == 0 ? "" : ",", shape->dimensions[i]);
        }
        buffer_append_char(out, ']');
    }
}

static bool index_module(hlo_module *module)
{
    bool done = true;
    for (uint32_t i = 0; i < module->instructions.count && done; i++) {
        const hlo_instruction *instruction = &module->instructions.items[i];
        done = id_map_put(&module->instruction_by_id, (uint64_t)instruction->id, i) &&
               id_map_put(&module->instruction_by_name, name_hash(instruction->name), i);
    }
    for (uint32_t i = 0; i < module->computations.count && done; i++) {
        done =
            id_map_put(&module->computation_by_id, (uint64_t)module->computations.items[i].id, i);
    }
    for (uint32_t i = 0; i < module->buffers.count && done; i++) {
        done = id_map_put(&module->buffer_by_id, (uint64_t)module->buffers.items[i].id, i);
    }
    return done;
}

stepscope_status hlo_module_read(const host_trace *trace, const xla_program *which, hlo_module *out,
                                 stepscope_error *error)
{
    const source *file = &trace->sources.items[which->source];
    span bytes = {file->bytes.data + which->offset, which->size};
    stepscope_status status = file->format->read_program(bytes, out, error);
    if (status != STEPSCOPE_OK) {
        return error_prefix(error, status, "program %s", names_text(&trace->names, which->name));
    }
    return index_module(out) ? STEPSCOPE_OK : error_no_memory(error);
}

void hlo_module_release(hlo_module *module)
{
    column_release(&module->computations);
    column_release(&module->instructions);
    column_release(&module->buffers);
    column_release(&module->allocations);
    column_release(&module->heap_traces);
    column_release(&module->heap_events);
    column_release(&module->ids);
    id_map_release(&module->instruction_by_id);
    id_map_release(&module->instruction_by_name);
    id_map_release(&module->computation_by_id);
    id_map_release(&module->buffer_by_id);
}

const hlo_instruction *hlo_instruction_with_id(const hlo_module *module, int64_t id)
{
    uint32_t index = id_map_get(&module->instruction_by_id, (uint64_t)id);
    return index == NO_INDEX ? NULL : &module->instructions.items[index];
}

const hlo_instruction *hlo_instruction_named(const hlo_module *module, span name)
{
    uint32_t index = id_map_get(&module->instruction_by_name, name_hash(name));
    return index != NO_INDEX && span_equal(module->instructions.items[index].name, name)
               ? &module->instructions.items[index]
               : NULL;
}

const hlo_instruction *hlo_operand(const hlo_module *module, const hlo_instruction *user,
                                   size_t position)
{
    if (position >= user->operands.count) {
        return NULL;
    }
    int64_t id = module->ids.items[user->operands.first + position];
    const hlo_instruction *found = hlo_instruction_with_id(module, id);
    /* Newer programs number operands within their computation, whose id is the high half. */
    int64_t whole_id = (int64_t)(((uint64_t)user->id & ~(uint64_t)UINT32_MAX) | (uint64_t)id);
    const hlo_instruction *local = hlo_instruction_with_id(module, whole_id);
    return local != NULL ? local : found;
}
