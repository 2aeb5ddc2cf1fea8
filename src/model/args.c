#include "model/args.h"

#include "base/text.h"

#include <stdlib.h>

/* The kernel maps a file in pieces of up to this size. */
enum { REGION_BYTES = 2 << 20 };

/* A pass over many events would end with the whole file resident, so old regions are let go. */
static void note_region(arg_list *args, const source *file, uint64_t offset)
{
    const char *start = file->bytes.data + offset / REGION_BYTES * REGION_BYTES;
    for (size_t i = 0; i < ARRAY_COUNT(args->regions); i++) {
        if (args->regions[i] == start) {
            return;
        }
    }
    const char **oldest = &args->regions[args->region_count++ % ARRAY_COUNT(args->regions)];
    uintptr_t old_offset = (uintptr_t)*oldest - (uintptr_t)file->bytes.data;
    if (old_offset < file->bytes.size) {
        source_rest(file, (span){*oldest, MIN_OF(file->bytes.size - old_offset, REGION_BYTES)});
    }
    *oldest = start;
}

void args_read(arg_list *args, const host_trace *trace, const track *line, size_t index)
{
    const process *owner = &trace->processes.items[line->process];
    const source *file = &trace->sources.items[owner->source];

    args->count = 0;
    args->scratch.size = 0;
    if (line->args[index] != 0 && line->args[index] < file->bytes.size) {
        note_region(args, file, line->args[index]);
        file->format->read_args(trace, owner, line->args[index], false, args);
    }
    args->own_count = args->count;
    uint64_t shared = event_kind_of(trace, line, index)->args;
    if (shared != 0 && shared < file->bytes.size) {
        file->format->read_args(trace, owner, shared, true, args);
    }
    args->failed |= args->scratch.failed;
}

void args_read_only(arg_list *args, const span *names, const host_trace *trace, const track *line,
                    size_t index)
{
    args->only = names;
    args_read(args, trace, line, index);
    args->only = NULL;
}

void args_release(arg_list *args)
{
    free(args->items);
    buffer_release(&args->scratch);
    *args = (arg_list){0};
}

const arg *args_find(const arg_list *args, const char *name)
{
    span wanted = span_of(name);
    for (size_t i = 0; i < args->count; i++) {
        if (span_equal(args->items[i].name, wanted)) {
            return &args->items[i];
        }
    }
    return NULL;
}

int64_t args_int(const arg_list *args, const char *name, int64_t fallback)
{
    const arg *found = args_find(args, name);
    int64_t value = 0;
    if (found == NULL) {
        return fallback;
    }
    if (found->type == ARG_INT || found->type == ARG_UINT) {
        return found->integer;
    }
    if (found->type == ARG_REAL) {
        return found->real > -9e18 && found->real < 9e18 ? (int64_t)found->real : fallback;
    }
    return text_to_int(found->text, &value) ? value : fallback;
}

double args_real(const arg_list *args, const char *name, double fallback)
{
    const arg *found = args_find(args, name);
    double value = 0;
    if (found == NULL) {
        return fallback;
    }
    if (found->type <= ARG_REAL) {
        return found->real;
    }
    return text_to_double(found->text, &value) ? value : fallback;
}

span args_text(const arg_list *args, const char *name)
{
    const arg *found = args_find(args, name);
    bool is_text = found != NULL && (found->type == ARG_TEXT || found->type == ARG_JSON);
    return is_text ? found->text : SPAN("");
}
