/* An XLA program's instructions, each with its operands and users. */
#include "analysis/common/op_costs.h"
#include "analysis/tools/programs.h"
#include "analysis/tools/tools.h"

#include <stdlib.h>

static void list_users(const hlo_module *module, buffer *users)
{
    for (size_t i = 0; i < module->instructions.count; i++) {
        const hlo_instruction *user = &module->instructions.items[i];
        for (uint32_t j = 0; j < user->operands.count; j++) {
            const hlo_instruction *operand = hlo_operand(module, user, j);
            if (operand != NULL && (j == 0 || operand != hlo_operand(module, user, j - 1))) {
                buffer_list_add(&users[operand - module->instructions.items], " ", user->name);
            }
        }
    }
}

static void add_instruction(table *rows, const hlo_module *module, size_t index, double flops,
                            const buffer *users)
{
    const hlo_instruction *instruction = &module->instructions.items[index];
    buffer shape = {0};
    buffer operands = {0};
    buffer callees = {0};
    hlo_append_shape(&shape, &instruction->shape);
    for (uint32_t i = 0; i < instruction->operands.count; i++) {
        const hlo_instruction *operand = hlo_operand(module, instruction, i);
        buffer_list_add(&operands, " ", operand == NULL ? SPAN("?") : operand->name);
    }
    for (uint32_t i = 0; i < instruction->callees.count; i++) {
        uint32_t callee = id_map_get(&module->computation_by_id,
                                     (uint64_t)module->ids.items[instruction->callees.first + i]);
        buffer_list_add(&callees, " ",
                        callee == NO_INDEX ? SPAN("?") : module->computations.items[callee].name);
    }
    table_add(rows, CELL_SPAN(instruction->name), CELL_SPAN(instruction->opcode),
              CELL_SPAN(buffer_span(&shape)), CELL(instruction->shape.bytes), CELL(flops),
              CELL_SPAN(buffer_span(&operands)), CELL_SPAN(buffer_span(users)),
              CELL_SPAN(buffer_span(&callees)),
              CELL_SPAN(module->computations.items[instruction->computation].name),
              CELL_SPAN(instruction->op_name));
    rows->set->failed |= shape.failed || operands.failed || callees.failed || users->failed;
    buffer_release(&shape);
    buffer_release(&operands);
    buffer_release(&callees);
}

static void add_instructions(const hlo_module *module, table_set *out)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT},
                                           {"opcode", UNIT_TEXT},
                                           {"shape", UNIT_TEXT},
                                           {"bytes", UNIT_BYTES},
                                           {"flops", UNIT_NUMBER},
                                           {"operands", UNIT_TEXT},
                                           {"users", UNIT_TEXT},
                                           {"calls", UNIT_TEXT},
                                           {"computation", UNIT_TEXT},
                                           {"op", UNIT_TEXT},
                                           {NULL}};
    table *rows = table_set_add(out, "instructions", "Instructions", COLUMNS);
    double *flops = hlo_estimate_flops(module);
    buffer *users = calloc(module->instructions.count + 1, sizeof *users);
    if (rows == NULL || flops == NULL || users == NULL) {
        out->failed = true;
    } else {
        list_users(module, users);
        /* The entry computation is the last, and the one to read first. */
        for (size_t index = module->computations.count; index-- > 0;) {
            const hlo_computation *computation = &module->computations.items[index];
            for (size_t i = computation->first_instruction;
                 i < computation->first_instruction + computation->instruction_count; i++) {
                add_instruction(rows, module, i, flops[i], &users[i]);
                buffer_release(&users[i]);
            }
        }
    }
    storage_free(flops);
    free(users);
}

stepscope_status graph_run(const tool_input *input, table_set *out, stepscope_error *error)
{
    static const table_column COLUMNS[] = {
        {"program", UNIT_TEXT}, {"stored_bytes", UNIT_BYTES}, {NULL}};
    program_list programs = {0};
    hlo_module module = {0};
    stepscope_status status = programs_list(input, &programs, error);
    if (status == STEPSCOPE_OK && programs.count > 0) {
        status = hlo_module_read(programs.items[0].trace, programs.items[0].stored, &module, error);
    }
    if (status == STEPSCOPE_OK && programs.count > 0) {
        add_instructions(&module, out);
        table *rows = table_set_add(out, "programs", "Programs", COLUMNS);
        for (size_t i = 0; i < programs.count; i++) {
            table_add(rows, CELL_SPAN(programs.items[i].name),
                      CELL(programs.items[i].stored->size));
        }
        table_set_note(out, "The instructions are those of %.*s; --program picks another.",
                       SPAN_PRINT(programs.items[0].name));
    }
    hlo_module_release(&module);
    free(programs.items);
    return status == STEPSCOPE_OK ? table_set_status(out, error) : status;
}
