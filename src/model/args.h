/* An event's arguments, decoded from its source file when they are wanted.
 *
 *     arg_list args = {0};
 *     args_read(&args, trace, line, index);     any number of times
 *     args_release(&args);
 */
#pragma once

#include "model/host.h"

typedef enum arg_type {
    ARG_INT,
    ARG_UINT, /* `integer` holds its bits. */
    ARG_REAL,
    ARG_TEXT,
    ARG_BYTES,
    ARG_JSON, /* An array, an object, true, false or null, as its text. Not checked. */
} arg_type;

typedef struct arg {
    span name;
    arg_type type;
    int64_t integer;
    double real; /* Set for every number. */
    span text;
} arg;

/* Valid until the next read. If memory runs out, arguments are missing and `failed` stays set. */
typedef struct arg_list {
    arg *items;
    size_t count;
    size_t capacity;
    size_t own_count; /* Those after these come from the event's kind. */
    const span *only; /* See args_read_only(). */
    /* What a format has learnt of which of one process's small ids `only` names. */
    const process *only_owner;
    uint8_t only_answers[128]; /* 0 if unknown; else one more than the answer. */
    buffer scratch;
    const char *regions[8]; /* Of the sources, where the latest reads were. */
    size_t region_count;
    bool failed;
} arg_list;

struct hlo_module;

/* How to decode what a reader left in a file. */
struct source_format {
    const char *name;
    /* Appends the arguments at `offset`, which are a kind's if `of_kind`. */
    void (*read_args)(const host_trace *trace, const process *owner, uint64_t offset, bool of_kind,
                      arg_list *out);
    stepscope_status (*read_program)(span bytes, struct hlo_module *out, stepscope_error *error);
};

void args_read(arg_list *args, const host_trace *trace, const track *line, size_t index);
/* The same, but a format may leave out those that are not in `names`, which ends with an empty one.
 * For a pass over many events of one trace, with the same names throughout. */
void args_read_only(arg_list *args, const span *names, const host_trace *trace, const track *line,
                    size_t index);

static inline bool args_wants(const arg_list *args, span name)
{
    for (const span *wanted = args->only; wanted->size > 0; wanted++) {
        if (span_equal(*wanted, name)) {
            return true;
        }
    }
    return false;
}

void args_release(arg_list *args);

/* NULL if absent. */
const arg *args_find(const arg_list *args, const char *name);

/* Numbers that were written as text count as numbers. */
int64_t args_int(const arg_list *args, const char *name, int64_t fallback);
double args_real(const arg_list *args, const char *name, double fallback);

/* Empty unless the value is text or JSON. */
span args_text(const arg_list *args, const char *name);
