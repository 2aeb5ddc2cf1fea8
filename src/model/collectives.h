/* The collectives that a host has called, as its summary keeps them. */
#pragma once

#include "model/names.h"

typedef struct collective_call {
    int64_t number; /* Within its group. */
    name_id group;
    name_id kind;
} collective_call;

/* For one that was read from a file, whose summary has `name_count` names. */
static inline bool collective_call_is_sound(const collective_call *call, size_t name_count)
{
    return call->group < name_count && call->kind < name_count;
}
