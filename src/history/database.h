/* A history as the bytes of an SQLite database.
 *
 * The database is made and read in memory, and never changed in place. So it needs no lock and no
 * journal, which network file systems and buckets lack, and the same bytes travel between agents.
 */
#pragma once

#include "history/run.h"

/* Rises when older releases can no longer read a file. Further tables and columns leave it. */
enum { RUN_FORMAT_VERSION = 1 };

/* Appends. `generation` pairs a file with that of its recent rows; see writer.h. */
stepscope_status run_encode(const run_history *run, int64_t generation, buffer *out,
                            stepscope_error *error);

/* Trusts nothing in `bytes`. Release `out` in either case. */
stepscope_status run_decode(span bytes, run_history *out, int64_t *generation,
                            stepscope_error *error);
