#include "analysis/tools/programs.h"

#include <stdlib.h>

/* 0 for a damaged program, of which the tool that shows it tells. */
static double assigned_bytes(const host_trace *trace, const xla_program *stored)
{
    hlo_module module = {0};
    stepscope_error error;
    double bytes = 0;
    if (hlo_module_read(trace, stored, &module, &error) == STEPSCOPE_OK) {
        for (size_t i = 0; i < module.allocations.count; i++) {
            const hlo_allocation *allocation = &module.allocations.items[i];
            bytes += allocation->color == 0 ? (double)allocation->size : 0;
        }
    }
    hlo_module_release(&module);
    return bytes;
}

static bool add_programs(const host_trace *trace, id_map *seen, program_list *out)
{
    for (size_t i = 0; trace != NULL && i < trace->programs.count; i++) {
        const xla_program *stored = &trace->programs.items[i];
        span name = names_get(&trace->names, stored->name);
        if (id_map_get(seen, name_hash(name)) == NO_INDEX &&
            !(id_map_put(seen, name_hash(name), 0) &&
              array_push(out,
                         (listed_program){trace, stored, name, assigned_bytes(trace, stored)}))) {
            return false;
        }
    }
    return true;
}

/* An exact name beats a part of one. 0 if it is not wanted. */
static int fitness(const listed_program *one, const char *wanted)
{
    return wanted == NULL ? 1 : span_is(one->name, wanted) + span_contains(one->name, wanted);
}

static int fittest_first(const void *left, const void *right, void *options)
{
    const listed_program *a = left;
    const listed_program *b = right;
    const char *wanted = ((const tool_options *)options)->program;
    if (fitness(a, wanted) != fitness(b, wanted)) {
        return fitness(b, wanted) - fitness(a, wanted);
    }
    if (a->bytes != b->bytes) {
        return a->bytes > b->bytes ? -1 : 1;
    }
    return (a->stored->size < b->stored->size) - (a->stored->size > b->stored->size);
}

static stepscope_status refuse(const program_list *programs, const char *wanted,
                               stepscope_error *error)
{
    buffer known = {0};
    for (size_t i = 0; i < programs->count && known.size < 800; i++) {
        buffer_list_add(&known, ", ", programs->items[i].name);
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT, "no program is called \"%s\"; the programs are: %s",
                wanted, buffer_text(&known));
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

stepscope_status programs_list(const tool_input *input, program_list *out, stepscope_error *error)
{
    id_map seen = {0};
    bool done = true;
    FOR_EACH_HOST(view, input)
    {
        done = done && add_programs(view->trace, &seen, out);
    }
    for (size_t i = 0; i < input->capture->ready.count; i++) {
        done = done && add_programs(input->capture->ready.items[i]->programs, &seen, out);
    }
    id_map_release(&seen);
    if (!done) {
        return error_no_memory(error);
    }
    const char *wanted = input->options->program;
    if (out->count > 1) {
        qsort_r(out->items, out->count, sizeof *out->items, fittest_first,
                &(tool_options){.program = wanted});
    }
    return out->count == 0 || fitness(&out->items[0], wanted) > 0 ? STEPSCOPE_OK
                                                                  : refuse(out, wanted, error);
}
