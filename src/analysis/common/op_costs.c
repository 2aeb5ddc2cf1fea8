#include "analysis/common/op_costs.h"

enum { MAX_INPUTS = 16 };

static double elements_of(const hlo_shape *shape)
{
    double count = 1;
    for (uint32_t i = 0; i < shape->rank; i++) {
        count *= (double)shape->dimensions[i];
    }
    return count;
}

static double dimension_of(const hlo_shape *shape, int64_t index)
{
    return index >= 0 && index < shape->rank ? (double)shape->dimensions[index] : NAN;
}

static bool is_library_product(const hlo_instruction *instruction)
{
    return span_is(instruction->target, "__cublas$gemm") ||
           span_starts_with(instruction->target, "__cublas$lt$matmul");
}

static bool is_library_convolution(const hlo_instruction *instruction)
{
    return span_starts_with(instruction->target, "__cudnn$conv") &&
           (span_contains(instruction->target, "Forward") ||
            span_contains(instruction->target, "Backward"));
}

const char *hlo_library_work(const hlo_instruction *instruction)
{
    return is_library_product(instruction)       ? "matmul"
           : is_library_convolution(instruction) ? "convolution"
                                                 : NULL;
}

/* The length of a library product's sums, from "lhs_contracting_dimensions":["1"]. */
static double contracted_elements(span config, const hlo_shape *left)
{
    static const char KEY[] = "\"lhs_contracting_dimensions\":[";
    const char *found =
        config.size == 0 ? NULL : memmem(config.data, config.size, KEY, sizeof KEY - 1);
    if (found == NULL) {
        return NAN;
    }
    span rest = {found, config.size - (size_t)(found - config.data)};
    (void)span_take_until(&rest, '[');
    double count = 1;
    for (span list = span_take_until(&rest, ']'); list.size > 0;) {
        span item = span_take_until(&list, ',');
        (void)span_take_until(&item, '"');
        int64_t index = -1;
        count *= text_to_int(span_take_until(&item, '"'), &index) ? dimension_of(left, index) : NAN;
    }
    return count;
}

/* A gradient takes as many operations as the convolution itself, whose `output` this is. */
static double convolution_flops(const hlo_instruction *instruction, const hlo_shape *output,
                                const hlo_shape *kernel)
{
    return 2 * elements_of(output) * elements_of(kernel) /
           dimension_of(kernel, instruction->kernel_output_dimension);
}

static double own_flops(const hlo_module *module, const hlo_instruction *instruction)
{
    const hlo_instruction *left = hlo_operand(module, instruction, 0);
    const hlo_instruction *right = hlo_operand(module, instruction, 1);
    double flops = 2 * elements_of(&instruction->shape);
    if (span_is(instruction->opcode, "dot") && left != NULL) {
        for (uint32_t i = 0; i < instruction->contracted.count; i++) {
            flops *=
                dimension_of(&left->shape, module->ids.items[instruction->contracted.first + i]);
        }
        return flops;
    }
    if (left == NULL || right == NULL) {
        return NAN;
    }
    if (is_library_product(instruction)) {
        return flops * contracted_elements(instruction->backend_config, &left->shape);
    }
    if (span_is(instruction->target, "__cudnn$convBackwardInput")) {
        return convolution_flops(instruction, &left->shape, &right->shape);
    }
    if (span_is(instruction->target, "__cudnn$convBackwardFilter")) {
        return convolution_flops(instruction, &right->shape, &instruction->shape);
    }
    if (span_is(instruction->opcode, "convolution") || is_library_convolution(instruction)) {
        return convolution_flops(instruction, &instruction->shape, &right->shape);
    }
    return NAN;
}

/* A computation comes after those that it calls, so one pass is enough. */
double *hlo_estimate_flops(const hlo_module *module)
{
    size_t count = module->instructions.count;
    double *flops =
        storage_resize(NULL, 0, (count + module->computations.count + 1) * sizeof *flops);
    if (flops == NULL) {
        return NULL;
    }
    double *of_computation = flops + count;
    for (size_t i = 0; i <= module->computations.count; i++) {
        of_computation[i] = NAN;
    }
    for (size_t i = 0; i < count; i++) {
        const hlo_instruction *instruction = &module->instructions.items[i];
        bool runs_once =
            span_is(instruction->opcode, "fusion") || span_is(instruction->opcode, "call");
        flops[i] = own_flops(module, instruction);
        for (uint32_t j = 0; j < instruction->callees.count && runs_once; j++) {
            uint32_t callee =
                id_map_get(&module->computation_by_id,
                           (uint64_t)module->ids.items[instruction->callees.first + j]);
            flops[i] = sum_of_known(flops[i], callee == NO_INDEX ? NAN : of_computation[callee]);
        }
        of_computation[instruction->computation] =
            sum_of_known(of_computation[instruction->computation], flops[i]);
    }
    return flops;
}

double hlo_estimate_bytes(const hlo_module *module, const hlo_instruction *instruction)
{
    /* A library call's tuple also holds its workspace. */
    bool has_workspace =
        hlo_library_work(instruction) != NULL && instruction->shape.first_member_bytes > 0;
    double bytes = has_workspace ? instruction->shape.first_member_bytes : instruction->shape.bytes;
    for (uint32_t i = 0; i < instruction->operands.count; i++) {
        const hlo_instruction *operand = hlo_operand(module, instruction, i);
        bytes += operand == NULL ? 0 : operand->shape.bytes;
    }
    return bytes;
}

/* The numbers in each member of a list such as [[32, 784], [], "[1, 1]", "True"]. */
static void read_members(span list, hlo_shape *members)
{
    size_t member = 0;
    int depth = 0;
    for (size_t at = 0; at < list.size && member < MAX_INPUTS; at++) {
        char byte = list.data[at];
        hlo_shape *shape = &members[member];
        depth += (byte == '[') - (byte == ']');
        member += byte == ',' && depth == 1;
        bool is_digit = byte >= '0' && byte <= '9';
        bool continues = is_digit && at > 0 && list.data[at - 1] >= '0' && list.data[at - 1] <= '9';
        if (continues && shape->rank > 0 && shape->dimensions[shape->rank - 1] < INT64_MAX / 16) {
            shape->dimensions[shape->rank - 1] =
                shape->dimensions[shape->rank - 1] * 10 + (byte - '0');
        } else if ((is_digit || byte == 'T' || byte == 'F') && shape->rank < HLO_MAX_RANK) {
            shape->dimensions[shape->rank++] = is_digit ? byte - '0' : byte == 'T';
        }
    }
}

static double element_bytes(span types)
{
    span first = span_take_until(&types, ',');
    return span_contains(first, "double")                                     ? 8
           : span_contains(first, "Half") || span_contains(first, "BFloat16") ? 2
           : span_contains(first, "Float8") || span_contains(first, "char")   ? 1
                                                                              : 4;
}

static op_cost product_cost(const hlo_shape *left, const hlo_shape *right)
{
    double columns = dimension_of(right, (int64_t)right->rank - 1);
    double inner = dimension_of(left, (int64_t)left->rank - 1);
    return (op_cost){2 * elements_of(left) * columns,
                     elements_of(left) + elements_of(right) + elements_of(left) / inner * columns};
}

/* The arguments are input, weight, bias, stride, padding, dilation and transposed. */
static op_cost convolution_cost(const hlo_shape *shapes, const hlo_shape *values)
{
    const hlo_shape *input = &shapes[0];
    const hlo_shape *weight = &shapes[1];
    double places = dimension_of(input, 0);
    for (int64_t i = 2; i < input->rank; i++) {
        double reach = dimension_of(&values[5], i - 2) * (dimension_of(weight, i) - 1) + 1;
        double size = floor((dimension_of(input, i) + 2 * dimension_of(&values[4], i - 2) - reach) /
                            dimension_of(&values[3], i - 2)) +
                      1;
        places *= dimension_of(&values[6], 0) == 1 ? dimension_of(input, i) : size;
    }
    return (op_cost){2 * places * elements_of(weight),
                     elements_of(input) + elements_of(weight) + places * dimension_of(weight, 0)};
}

/* The arguments start with the output's gradient, input and weight, and end with which gradients
 * are wanted. */
static op_cost convolution_backward_cost(const hlo_shape *shapes, const hlo_shape *values)
{
    double wanted =
        values[10].rank < 2 ? 2 : dimension_of(&values[10], 0) + dimension_of(&values[10], 1);
    double places = elements_of(&shapes[0]) / dimension_of(&shapes[0], 1);
    return (op_cost){
        wanted * 2 * places * elements_of(&shapes[2]),
        wanted * (elements_of(&shapes[0]) + elements_of(&shapes[1]) + elements_of(&shapes[2]))};
}

/* PyTorch's fused attention. Its other way is made of matrix products, which count by themselves.
 */
typedef struct attention_op {
    const char *name;
    size_t query; /* Places among the arguments. The key and the value follow the query. */
    size_t is_causal;
} attention_op;

static const attention_op *attention_named(span name)
{
    static const attention_op OPS[] = {
        {"flash_attention", 0, 4},         {"flash_attention_backward", 1, 11},
        {"flash_attention_for_cpu", 0, 4}, {"flash_attention_for_cpu_backward", 1, 7},
        {"efficient_attention", 0, 6},     {"efficient_attention_backward", 1, 11},
        {"cudnn_attention", 0, 6},         {"cudnn_attention_backward", 1, 14},
    };
    static const char PREFIX[] = "aten::_scaled_dot_product_";
    size_t skipped = sizeof PREFIX - 1;
    for (size_t i = 0; i < ARRAY_COUNT(OPS) && span_starts_with(name, PREFIX); i++) {
        if (span_is((span){name.data + skipped, name.size - skipped}, OPS[i].name)) {
            return &OPS[i];
        }
    }
    return NULL;
}

/* Two products forward and four backward, without the one that the backward pass repeats. A causal
 * mask spares the pairs above the diagonal. */
static op_cost attention_cost(const attention_op *op, const hlo_shape *shapes,
                              const hlo_shape *values)
{
    const hlo_shape *query = &shapes[op->query];
    const hlo_shape *key = query + 1;
    const hlo_shape *value = query + 2;
    double queries = dimension_of(query, 2);
    double keys = dimension_of(key, 2);
    double corner = fmin(queries, keys);
    double pairs = dimension_of(&values[op->is_causal], 0) == 1
                       ? corner * (corner + 1) / 2 + (queries - corner) * keys
                       : queries * keys;
    double passes = op->query == 0 ? 1 : 2;
    double heads = dimension_of(query, 0) * dimension_of(query, 1);
    return (op_cost){passes * 2 * heads * pairs * (dimension_of(query, 3) + dimension_of(value, 3)),
                     passes * (2 * elements_of(query) + elements_of(key) + elements_of(value))};
}

bool torch_op_has_cost(span name)
{
    return attention_named(name) != NULL || span_is(name, "aten::_scaled_mm") ||
           span_is(name, "aten::mm") || span_is(name, "aten::addmm") ||
           span_is(name, "aten::bmm") || span_is(name, "aten::baddbmm") ||
           span_is(name, "aten::convolution") || span_is(name, "aten::convolution_backward");
}

op_cost torch_estimate_cost(span name, const arg_list *args)
{
    hlo_shape shapes[MAX_INPUTS] = {0};
    hlo_shape values[MAX_INPUTS] = {0};
    read_members(args_text(args, "Input Dims"), shapes);
    read_members(args_text(args, "Concrete Inputs"), values);
    size_t first = span_contains(name, "add") ? 1 : 0;
    const attention_op *attention = attention_named(name);
    op_cost cost = attention != NULL                    ? attention_cost(attention, shapes, values)
                   : span_is(name, "aten::convolution") ? convolution_cost(shapes, values)
                   : span_is(name, "aten::convolution_backward")
                       ? convolution_backward_cost(shapes, values)
                       : product_cost(&shapes[first], &shapes[first + 1]);
    cost.bytes *= element_bytes(args_text(args, "Input type"));
    return cost;
}
