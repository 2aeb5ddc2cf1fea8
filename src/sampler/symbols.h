/* The dynamic symbols of a program or library that another process has loaded. They are read from
 * its memory, since its file may be in a container, or have been replaced. */
#pragma once

#include "sampler/remote.h"

typedef struct symbol_table {
    uint64_t bias;
    uint64_t symbols;
    uint64_t names;
    uint64_t hashes;
} symbol_table;

/* `base` is where the file's start is mapped. */
bool symbol_table_open(symbol_table *out, remote_process *from, uint64_t base);

/* 0 unless the file defines it. */
uint64_t symbol_address(const symbol_table *table, remote_process *from, const char *name);
