/* Takes apart the names of ops, in which TensorFlow and XLA pack a path, a type or a whole
 * instruction. The parts point into the text. */
#pragma once

#include "base/buffer.h"

typedef struct op_name {
    span name;
    span type;
} op_name;

/* Splits "dense/MatMul:MatMul" or "jit(f)/dot_general:dot_general". False for any other text. */
bool op_name_split(span text, op_name *out);

/* The instruction in an XLA op's name: "fusion.3" of "%fusion.3 = f32[8] fusion(...)". */
span op_name_instruction(span text);

/* Without its number: "fusion" of "fusion.3". */
span op_name_stem(span instruction);

/* Whether an instruction's text is that of a copy to or from the host, XLA's memory space 5. */
bool op_name_copies_host_memory(span text);

/* A tf.data stage is named by its path from the output end. A repeated or interleaved one numbers
 * its inputs, "FlatMap[40]::Cache", and this appends the path without those numbers. */
void stage_append_path(buffer *out, span name);

/* Of "Iterator::Root::Map": "Iterator::Root", "Map" and 1. */
span stage_consumer(span path);
span stage_own_name(span path);
size_t stage_depth(span path);

/* XLA gives its kernels this for a `tf_op` where it knows no op of TensorFlow's. */
static inline bool op_name_is_placeholder(span tf_op)
{
    return span_starts_with(tf_op, "XlaModule");
}

/* Whether an `hlo_op` is a whole CUDA graph, in which only their own names tell kernels apart. */
static inline bool op_name_is_command_buffer(span hlo_op)
{
    return span_starts_with(span_after_last(hlo_op, ':'), "command_buffer");
}
