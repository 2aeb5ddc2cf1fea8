#include "formats/xspace/args.h"

#include "formats/xspace_schema.h"

#include <stdlib.h>

int xspace_compare_arg_names(const void *left, const void *right)
{
    uint64_t a = ((const arg_name *)left)->id;
    uint64_t b = ((const arg_name *)right)->id;
    return (a > b) - (a < b);
}

/* The name that a stat's id or reference stands for; empty if the plane does not say. */
static inline span xspace_stat_name(const host_trace *trace, const process *plane, uint64_t id)
{
    if (plane->arg_name_count == 0) {
        return SPAN("");
    }
    /* Profilers number them without gaps. */
    const arg_name *names = trace->arg_names.items + plane->first_arg_name;
    uint64_t guess = id - names[0].id;
    const arg_name *found = guess < plane->arg_name_count && names[guess].id == id
                                ? &names[guess]
                                : bsearch(&(arg_name){.id = id}, names, plane->arg_name_count,
                                          sizeof *found, xspace_compare_arg_names);
    return found != NULL ? names_get(&trace->names, found->name) : SPAN("");
}

bool xspace_decode_stat(const host_trace *trace, const process *plane, span stat, arg *out)
{
    uint64_t id = 0;
    bool has_value = false;
    proto_reader in = proto_reader_of(stat);
    for (proto_field field; proto_next(&in, &field);) {
        int64_t integer = (int64_t)field.value;
        switch (field.number) {
        case XSTAT_METADATA_ID:
            id = field.value;
            continue;
        case XSTAT_DOUBLE:
            *out = (arg){.type = ARG_REAL, .real = proto_double(&field)};
            break;
        case XSTAT_UINT64:
            *out = (arg){.type = ARG_UINT, .integer = integer, .real = (double)field.value};
            break;
        case XSTAT_INT64:
            *out = (arg){.type = ARG_INT, .integer = integer, .real = (double)integer};
            break;
        case XSTAT_STRING:
        case XSTAT_BYTES:
            *out = (arg){.type = field.number == XSTAT_STRING ? ARG_TEXT : ARG_BYTES,
                         .text = field.bytes};
            break;
        case XSTAT_REF:
            *out = (arg){.type = ARG_TEXT, .text = xspace_stat_name(trace, plane, field.value)};
            break;
        default:
            continue;
        }
        has_value = true;
    }
    out->name = xspace_stat_name(trace, plane, id);
    return has_value;
}

static inline bool is_wanted(const host_trace *trace, const process *owner, uint64_t id,
                             arg_list *out)
{
    if (id >= sizeof out->only_answers) {
        return args_wants(out, xspace_stat_name(trace, owner, id));
    }
    if (out->only_answers[id] == 0) {
        out->only_answers[id] = 1 + args_wants(out, xspace_stat_name(trace, owner, id));
    }
    return out->only_answers[id] > 1;
}

void xspace_read_args(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out)
{
    proto_reader in = proto_message_at(trace->sources.items[owner->source].bytes, offset);
    uint32_t wanted = of_kind ? XMETADATA_STATS : XEVENT_STATS;
    if (out->only_owner != owner) {
        out->only_owner = owner;
        memset(out->only_answers, 0, sizeof out->only_answers);
    }
    for (proto_field field; proto_next(&in, &field);) {
        arg value;
        if (field.number == wanted &&
            (out->only == NULL || is_wanted(trace, owner, xspace_stat_id(field.bytes), out)) &&
            xspace_decode_stat(trace, owner, field.bytes, &value)) {
            out->failed |= !array_push(out, value);
        }
    }
}
