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

/* A tf.data stage is named by its path from the output end. A repeated or interleaved one numbers
 * its inputs, "FlatMap[40]::Cache", and this appends the path without those numbers. */
void stage_append_path(buffer *out, span name);

/* Of "Iterator::Root::Map": "Iterator::Root", "Map" and 1. */
span stage_consumer(span path);
span stage_own_name(span path);
size_t stage_depth(span path);
