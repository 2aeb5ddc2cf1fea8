/* Each host's summary and columns, kept under the user's cache folder.
 *
 * An entry is named by a hash of all that it depends on: the build, and each file's path and
 * version. So none is ever updated, and a stale one is merely never asked for again. The cache is
 * disposable: whatever goes wrong here is a miss, never an error. */
#pragma once

#include "model/summary.h"

typedef struct cache_key {
    uint64_t hash[2];
} cache_key;

/* Stands for this build of the program, since another may read a file differently. */
cache_key cache_key_start(void);
void cache_key_add(cache_key *key, span text);

/* `trace` needs its `sources` as section_trace() does, and after a miss is only fit to release.
 */
bool cache_load_summary(cache_key key, host_summary *out);
bool cache_load_trace(cache_key key, host_trace *trace);

/* Whether cache_load_trace() is worth opening the sources for. */
bool cache_has_trace(cache_key key);

void cache_save_summary(cache_key key, host_summary *summary);
void cache_save_trace(cache_key key, host_trace *trace);

/* Removes the entries and downloads that were used longest ago, until the rest fits in
 * STEPSCOPE_CACHE_MB. */
void cache_trim(void);
