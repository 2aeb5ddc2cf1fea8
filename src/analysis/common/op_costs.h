/* Estimates of an op's arithmetic and memory traffic from its shapes. Only matrix products,
 * attention and convolutions are given FLOPs; for anything else that is NaN. */
#pragma once

#include "model/hlo.h"

#include <math.h>

typedef struct op_cost {
    double flops;
    double bytes; /* Each operand read once, and the result written once. */
} op_cost;

/* NaN only if both are. */
static inline double sum_of_known(double left, double right)
{
    return isnan(left) ? right : isnan(right) ? left : left + right;
}

/* The FLOPs of each of the module's instructions, for storage_free(); NULL without memory. */
double *hlo_estimate_flops(const hlo_module *module);
double hlo_estimate_bytes(const hlo_module *module, const hlo_instruction *instruction);

/* "matmul" or "convolution" for a call of cuBLAS or cuDNN, whose names ROCm uses too; else NULL. */
const char *hlo_library_work(const hlo_instruction *instruction);

bool torch_op_has_cost(span name);

/* From the arguments that record_shapes=True adds. */
op_cost torch_estimate_cost(span name, const arg_list *args);
