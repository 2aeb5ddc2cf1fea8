/* An XLA program, as far as the tools need it. Text points into the source. */
#pragma once

#include "model/args.h"

enum { HLO_MAX_RANK = 12 };

typedef struct hlo_shape {
    int64_t dimensions[HLO_MAX_RANK]; /* A tuple has those of its first member. */
    uint32_t rank;
    uint32_t element_type;
    double bytes;              /* Without padding. A tuple's is that of all its members. */
    double first_member_bytes; /* Of a tuple. */
} hlo_shape;

/* A run of a module's `ids`. */
typedef struct hlo_ids {
    uint32_t first;
    uint32_t count;
} hlo_ids;

typedef struct hlo_instruction {
    int64_t id;
    span name;
    span opcode;
    span op_name; /* In the framework's terms. */
    hlo_shape shape;
    uint32_t computation;
    hlo_ids operands;
    hlo_ids callees;                 /* Computations. */
    hlo_ids contracted;              /* A dot's dimensions, of its left operand. */
    int64_t kernel_output_dimension; /* A convolution's. */
    span target; /* These two are a custom call's: the library's function, and JSON. */
    span backend_config;
} hlo_instruction;

typedef struct hlo_computation {
    int64_t id;
    span name;
    uint32_t first_instruction;
    uint32_t instruction_count;
} hlo_computation;

typedef struct hlo_buffer {
    int64_t id;
    int64_t size;
    int64_t color; /* The memory space. */
    int64_t instruction_id;
    span instruction_name; /* Older programs give this instead of the id. */
} hlo_buffer;

typedef struct hlo_allocation {
    int64_t index;
    int64_t size;
    int64_t color;
    const char *lifelong_as; /* "parameter", "output" and so on; NULL for a temporary. */
    hlo_ids buffers;
} hlo_allocation;

typedef enum hlo_heap_action { HLO_ALLOCATE, HLO_FREE, HLO_SHARE } hlo_heap_action;

typedef struct hlo_heap_event {
    int64_t buffer_id;
    int64_t shared_id;
    span instruction_name;
    uint64_t action; /* hlo_heap_action */
} hlo_heap_event;

typedef struct hlo_heap_trace {
    int64_t allocation_index;
    uint32_t first_event;
    uint32_t event_count;
} hlo_heap_trace;

typedef struct hlo_module {
    span name;
    /* All are columns. */
    ARRAY_OF(hlo_computation) computations;
    ARRAY_OF(hlo_instruction) instructions;
    ARRAY_OF(hlo_buffer) buffers;
    ARRAY_OF(hlo_allocation) allocations;
    ARRAY_OF(hlo_heap_trace) heap_traces;
    ARRAY_OF(hlo_heap_event) heap_events;
    ARRAY_OF(int64_t) ids;
    id_map instruction_by_id;
    id_map instruction_by_name; /* By name_hash(). */
    id_map computation_by_id;
    id_map buffer_by_id;
} hlo_module;

/* Release `out` in either case. */
stepscope_status hlo_module_read(const host_trace *trace, const xla_program *which, hlo_module *out,
                                 stepscope_error *error);
void hlo_module_release(hlo_module *module);

/* These give NULL if there is none. */
const hlo_instruction *hlo_instruction_with_id(const hlo_module *module, int64_t id);
const hlo_instruction *hlo_instruction_named(const hlo_module *module, span name);
const hlo_instruction *hlo_operand(const hlo_module *module, const hlo_instruction *user,
                                   size_t position);

/* 0 for a type without elements of its own. */
unsigned hlo_element_bits(uint32_t element_type);

/* "F32" in either case; 0 if unknown. */
uint32_t hlo_element_named(const char *name);

/* "f32[128,784]" */
void hlo_append_shape(buffer *out, const hlo_shape *shape);
