#include "store/rank_cycles.h"

#include "formats/chrome/sniff.h"

#include <math.h>
#include <stdlib.h>

enum { SNIFFED_BYTES = 32768 };

static chrome_origin origin_of(const char *path)
{
    buffer start = {0};
    chrome_origin origin = {.rank = -1};
    if (store_read_start(path, SNIFFED_BYTES, &start, NULL) == STEPSCOPE_OK) {
        origin = chrome_sniff_origin(buffer_span(&start));
    }
    buffer_release(&start);
    return origin;
}

static int compare_hosts(const void *left, const void *right)
{
    return strcmp((*(rank_trace *const *)left)->host, (*(rank_trace *const *)right)->host);
}

static int compare_ranks(const void *left, const void *right)
{
    const rank_trace *a = *(rank_trace *const *)left;
    const rank_trace *b = *(rank_trace *const *)right;
    if (a->rank != b->rank) {
        return a->rank < b->rank ? -1 : 1;
    }
    return a->start_us != b->start_us ? (a->start_us < b->start_us ? -1 : 1)
                                      : strverscmp(a->path, b->path);
}

/* `sorted` is by host. PyTorch's own names end in a time, and then a host has each cycle's file. */
static bool names_suffice(rank_trace *const *sorted, size_t count, size_t host_count)
{
    if (origin_of(sorted[0]->path).world_size != (int64_t)host_count) {
        return false;
    }
    /* As many files as ranks may still be two cycles of half the ranks. */
    bool has_time = true;
    for (size_t i = 0; i < count; i++) {
        span name = span_after_last(span_of(sorted[i]->path), '/');
        size_t size = strlen(sorted[i]->host);
        has_time &=
            name.size > size + 1 && name.data[size + 1] >= '0' && name.data[size + 1] <= '9';
    }
    return has_time;
}

/* The rank with most files sets the cycles. One that lacks some has its own placed by time. */
static void number_cycles(rank_trace *const *sorted, size_t count)
{
    rank_trace *const *most = sorted;
    size_t cycles = 0;
    for (size_t i = 0; i < count; i++) {
        sorted[i]->cycle =
            i > 0 && sorted[i - 1]->rank == sorted[i]->rank ? sorted[i - 1]->cycle : 0;
        if (++sorted[i]->cycle > cycles) {
            cycles = sorted[i]->cycle;
            most = sorted + i + 1 - cycles;
        }
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && sorted[end]->rank == sorted[first]->rank) {
            end++;
        }
        for (size_t i = first, at = 0; i < end; i++) {
            while (at + (end - i) < cycles && fabs(most[at + 1]->start_us - sorted[i]->start_us) <
                                                  fabs(most[at]->start_us - sorted[i]->start_us)) {
                at++;
            }
            sorted[i]->cycle = ++at;
        }
    }
}

static bool sort_out(rank_trace **sorted, size_t count, bool *names_fit)
{
    qsort(sorted, count, sizeof(rank_trace *), compare_hosts);
    size_t host_count = 1;
    for (size_t i = 1; i < count; i++) {
        host_count += compare_hosts(&sorted[i - 1], &sorted[i]) != 0;
    }
    /* In a bucket each look costs a request. */
    if (names_suffice(sorted, count, host_count)) {
        return false;
    }
    *names_fit = true;
    for (size_t i = 0; i < count; i++) {
        chrome_origin origin = origin_of(sorted[i]->path);
        if (origin.rank < 0) {
            return false;
        }
        sorted[i]->rank = origin.rank;
        sorted[i]->start_us = origin.start_us;
        *names_fit &= i == 0 || sorted[i - 1]->rank == origin.rank ||
                      compare_hosts(&sorted[i - 1], &sorted[i]) != 0;
    }
    qsort(sorted, count, sizeof(rank_trace *), compare_ranks);
    for (size_t i = 1; i < count; i++) {
        if (sorted[i - 1]->rank != sorted[i]->rank) {
            continue;
        }
        /* Copies of one file are no cycles. */
        if (sorted[i]->start_us != 0 && sorted[i - 1]->start_us == sorted[i]->start_us) {
            return false;
        }
        *names_fit &= compare_hosts(&sorted[i - 1], &sorted[i]) == 0;
    }
    number_cycles(sorted, count);
    return true;
}

bool rank_cycles_find(rank_trace *traces, size_t count, bool *names_fit)
{
    rank_trace **sorted = count < 2 ? NULL : calloc(count, sizeof(rank_trace *));
    for (size_t i = 0; sorted != NULL && i < count; i++) {
        sorted[i] = &traces[i];
    }
    bool found = sorted != NULL && sort_out(sorted, count, names_fit);
    free((void *)sorted);
    return found;
}
