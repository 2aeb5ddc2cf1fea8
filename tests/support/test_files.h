#pragma once

#include "base/file.h"
#include "base/text.h"
#include "support/testing.h"

/* Writes a file, and makes its folders. */
static inline void put(const char *path, const char *contents)
{
    char folder[256];
    text_copy(folder, sizeof folder, (span){path, (size_t)(strrchr(path, '/') - path)});
    REQUIRE(file_make_folders(folder, NULL) == STEPSCOPE_OK);
    REQUIRE(file_write_whole(path, span_of(contents), FILE_REPLACE_EXISTING, NULL) == STEPSCOPE_OK);
}
