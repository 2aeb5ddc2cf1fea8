#include "analysis/tools/programs.h"

static bool add_programs(const host_trace *trace, id_map *seen, program_list *out)
{
    for (size_t i = 0; trace != NULL && i < trace->programs.count; i++) {
        const xla_program *stored = &trace->programs.items[i];
        span name = names_get(&trace->names, stored->name);
        if (id_map_get(seen, name_hash(name)) == NO_INDEX &&
            !(id_map_put(seen, name_hash(name), 0) &&
              array_push(out, (listed_program){trace, stored, name}))) {
            return false;
        }
    }
    return true;
}

/* An exact name beats a part of one, and then the larger program wins. */
static uint64_t fitness(const listed_program *one, const char *wanted)
{
    if (wanted != NULL && span_is(one->name, wanted)) {
        return UINT64_MAX;
    }
    return wanted == NULL || span_contains(one->name, wanted) ? one->stored->size + 1 : 0;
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
    for (size_t i = 1; i < out->count; i++) {
        if (fitness(&out->items[i], wanted) > fitness(&out->items[0], wanted)) {
            listed_program first = out->items[0];
            out->items[0] = out->items[i];
            out->items[i] = first;
        }
    }
    return out->count == 0 || fitness(&out->items[0], wanted) > 0 ? STEPSCOPE_OK
                                                                  : refuse(out, wanted, error);
}
