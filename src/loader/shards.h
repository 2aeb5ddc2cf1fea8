/* A profile's hosts summarised in separate processes, and put together again.
 *
 * A report needs only each host's summary, so shard i of n holds those of every n-th host, with the
 * trigger and the warnings. Merging joins the lists, and nothing is approximated. */
#pragma once

#include "loader/loader.h"

enum { MAX_SHARDS = 1 << 20 };

/* Summarises the hosts that `options` pick into "<folder>/shard-<index>-of-<count>.summary", local
 * or in a bucket, which appears whole or not at all. `out` gets those hosts; release it in either
 * case.
 */
stepscope_status shard_write(const char *path, const loader_options *options, const char *folder,
                             profile *out, buffer *written_path, stepscope_error *error);

/* Each path is a shard's file or a folder of them. A missing or damaged shard is a warning, and
 * sets `is_partial`. Release `out` in either case. */
stepscope_status shards_merge(char *const *paths, size_t count, profile *out,
                              stepscope_error *error);
