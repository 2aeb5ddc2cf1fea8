/* What a store says about its files. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef struct store_facts {
    bool is_folder;
    uint64_t size;
    int64_t modified_unix_ns;
    uint64_t stamp; /* Changes when the contents do. */
} store_facts;

typedef struct store_entry {
    char *name; /* Relative to the folder that was listed. */
    store_facts facts;
} store_entry;

typedef ARRAY_OF(store_entry) store_listing;

typedef struct store_scope {
    bool any_depth;
    const char *boundary; /* If set, links that lead out of this folder are left out. */
} store_scope;

/* Passes over a name that is hidden, or that no file could have. A bucket allows any name, and one
 * such as "../x" must not reach a caller who joins it to a local folder. */
stepscope_status store_listing_add(store_listing *listing, const char *name, store_facts facts,
                                   stepscope_error *error);
void store_listing_sort(store_listing *listing);
/* In a sorted listing; NULL if it is not there. */
const store_entry *store_listing_find(const store_listing *listing, const char *name);
void store_listing_release(store_listing *listing);
