/* A trace into which several ranks' traces were merged, by a tool, a script or our own export.
 * Read as one host, their devices would fill each other's gaps and their launches would be mixed
 * up. So each rank becomes a host: the file is read for each, and the others are dropped. */
#pragma once

#include "model/host_builder.h"

/* A process's fact: the rank that its id or name speaks of. */
#define FACT_RANK_LABEL "rank_label"
/* The host's facts, if the file was merged. */
#define FACT_MERGED_COUNT "merged_ranks"
#define FACT_MERGED_NAME "merged_as"

enum { MAX_MERGED_RANKS = 256 };

/* Adds that fact if `text` has a label, as in "[TP01] 4101" or "Rank 1: python". */
void merged_ranks_note_label(host_builder *builder, uint32_t process_index, span text);

/* Says that the host is one of `count` in its file. For a reader that reads only that one. */
void merged_ranks_note_split(host_builder *builder, span name, size_t count);

/* Keeps the events of the wanted rank alone. Does nothing to a trace of one rank.
 * Call it before host_builder_finish(). */
void merged_ranks_keep(host_builder *builder);
