/* What is in an archive of a summary or of a host's events. Whatever is read is checked, so that a
 * file from elsewhere cannot lead the tools outside their arrays. */
#pragma once

#include "loader/section_file.h"
#include "model/summary.h"

/* Change the digit with any struct that these store. */
#define SUMMARY_LABEL "summary1"
#define SHARD_LABEL "shard  1"
#define INDEX_LABEL "index  1"

/* When reading, `summary` starts zeroed and is to be released in either case. */
void section_summary(section_file *file, host_summary *summary);

/* Reading needs an archive that borrows from `trace->index`, and `trace->sources` set to the
 * files as they are on disk. Those that had to be decoded are replaced by the index's copy. */
void section_trace(section_file *file, host_trace *trace);
