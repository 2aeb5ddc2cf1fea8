/* Sorts a folder of PyTorch's traces into ranks and cycles by what the files say of themselves, in
 * "distributedInfo". Their names are the user's own, and may be alike or say nothing. */
#pragma once

#include "store/store.h"

typedef struct rank_trace {
    const char *path;
    const char *host; /* By its name. */
    /* Results. */
    int64_t rank;
    double start_us; /* 0 if unknown. */
    size_t cycle;    /* From 1. */
} rank_trace;

/* False if the files do not all tell their rank, or their names tell as much. Otherwise
 * `names_fit` says whether each host's name stands for one rank, and each rank has one. */
bool rank_cycles_find(rank_trace *traces, size_t count, bool *names_fit);
