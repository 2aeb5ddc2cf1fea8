/* Takes apart the names of ops, in which TensorFlow and XLA pack a path, a type or a whole
 * instruction. The parts point into the text. */
#pragma once

#include "base/span.h"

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
