/* Opens a profile's file, whatever its name says, and hands it to the right reader. */
#pragma once

#include "model/args.h"
#include "model/host_builder.h"

/* Adds a file's events to the builder's host, which takes over `file` even on failure.
 * Errors do not name the file. */
stepscope_status profile_file_read(host_builder *builder, source file, stepscope_error *error);
