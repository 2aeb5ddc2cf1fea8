/* Keeps one agent's share of a run in the logdir, as it grows.
 *
 * Files are only ever replaced whole, so a kill leaves the last one intact, and a reader never sees
 * half of one. To write little, what is new goes into a small file of recent rows. When those
 * writes have cost as much as the whole file, that is written again, as the next generation. Recent
 * rows count only beside the generation that they name.
 *
 * A bucket may let us create objects but not replace them. Then each write is a further file with
 * only the new rows, and they come ever more rarely, so that a month makes a few hundred.
 *
 * Every call may block. One thread at a time may use a writer. */
#pragma once

#include "history/folder.h"

/* Set the first two, and zero the rest. */
typedef struct run_writer {
    const char *logdir;
    run_identity identity;
    char name[64]; /* Of the run's folder. Chosen at the first write, unless it is set by then. */
    char *stem;
    run_history whole;
    run_history recent;
    int64_t generation;
    uint64_t credit_bytes; /* What recent rows may yet cost. */
    bool has_recent_file;
    int64_t adding_since_ns; /* 0 while files can be replaced. */
    int64_t next_addition_ns;
} run_writer;

void run_writer_add(run_writer *self, const run_history *news);

/* Nothing is lost by a failure, if a later call succeeds. The last write leaves one file. */
stepscope_status run_writer_write(run_writer *self, bool is_last, stepscope_error *error);

void run_writer_release(run_writer *self);
