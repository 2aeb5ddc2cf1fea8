/* The files that a framework's profiler leaves in a folder. All of this blocks on the disk. */
#pragma once

#include "agent/sources/source.h"
#include "base/mapped_file.h"

typedef struct framework_files {
    mapped_file xspace_file;
    framework_xspace xspace;
} framework_files;

/* Adds PyTorch's trace to the reply, and an XSpace to the window's plan, which then borrows from
 * `self`. If files are `expected`, their lack is noted. Returns whether there were any. */
bool framework_files_take(framework_files *self, window *capture, const char *framework,
                          const char *folder, bool expected);
void framework_files_release(framework_files *self);
