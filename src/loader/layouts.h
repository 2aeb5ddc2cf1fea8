/* What is in a section file of a summary or of a host's events. Whatever is read is checked, so
 * that a file from elsewhere cannot lead the tools outside their arrays. */
#pragma once

#include "loader/section_file.h"
#include "model/summary.h"

/* Raise the digit with any change to what these store. Shards of every version must stay readable.
 */
#define SUMMARY_LABEL "summary4"
#define SHARD_LABEL "shard  4"
#define INDEX_LABEL "index  2"

/* When reading, `summary` starts zeroed and is to be released in either case. */
void section_summary(section_file *file, host_summary *summary);

/* Reading needs `trace->sources` set to the files as they are on disk. Those that had to be decoded
 * are replaced by the copy in the section file's bytes, which must then outlive the trace. */
void section_trace(section_file *file, host_trace *trace);
