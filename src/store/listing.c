#include "store/listing.h"

#include "base/span.h"

#include <stdlib.h>

static bool is_listed(span name)
{
    return name.size > 0 && !span_ends_with(name, "/") && !span_starts_with(name, "/") &&
           !span_starts_with(name, ".") && !span_contains(name, "/.") && !span_contains(name, "//");
}

stepscope_status store_listing_add(store_listing *listing, const char *name, store_facts facts,
                                   stepscope_error *error)
{
    if (!is_listed(span_of(name))) {
        return STEPSCOPE_OK;
    }
    char *copy = strdup(name);
    if (copy == NULL || !array_push(listing, (store_entry){copy, facts})) {
        free(copy);
        return error_no_memory(error);
    }
    return STEPSCOPE_OK;
}

static int compare_name_to_entry(const void *name, const void *entry)
{
    return strcmp(name, ((const store_entry *)entry)->name);
}

static int compare_entries(const void *left, const void *right)
{
    return compare_name_to_entry(((const store_entry *)left)->name, right);
}

void store_listing_sort(store_listing *listing)
{
    if (listing->count > 1) {
        qsort(listing->items, listing->count, sizeof *listing->items, compare_entries);
    }
}

const store_entry *store_listing_find(const store_listing *listing, const char *name)
{
    return listing->count == 0 ? NULL
                               : bsearch(name, listing->items, listing->count,
                                         sizeof *listing->items, compare_name_to_entry);
}

void store_listing_release(store_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->items[i].name);
    }
    free(listing->items);
    *listing = (store_listing){0};
}
