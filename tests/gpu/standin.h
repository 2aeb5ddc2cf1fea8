/* What the stand-ins for NVIDIA's libraries share. The file that GPU_STANDIN names has a
 * "key value" on each line, and is read at every call. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAME(ours, theirs) _Static_assert((long long)(ours) == (long long)(theirs), #ours)
#define SAME_PLACE(ours, member, theirs, their_member)                                             \
    SAME(offsetof(ours, member), offsetof(theirs, their_member))

/* Every symbol that we look for is one of NVIDIA's. */
#define IS_DECLARED(member, symbol, ...) SAME(sizeof(&(symbol)), sizeof(void *));

/* NaN if it is missing. */
static inline double setting(const char *key)
{
    const char *path = getenv("GPU_STANDIN");
    FILE *file = path == NULL ? NULL : fopen(path, "re");
    double value = NAN;
    char line[128];
    while (file != NULL && fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0 && line[strlen(key)] == ' ') {
            value = strtod(line + strlen(key), NULL);
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    return value;
}
