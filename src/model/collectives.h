/* The collectives that a host has called. docs/collectives.md describes their events.
 *
 * Every member of a group calls its collectives in the same order, so a group and a number name
 * one collective on all hosts. Sends and receives are counted for each pair of ranks instead. */
#pragma once

#include "model/names.h"

typedef enum collective_kind {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_ALL_TO_ALL,
    COLLECTIVE_REDUCE,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_GATHER,
    COLLECTIVE_SCATTER,
    COLLECTIVE_BARRIER,
    COLLECTIVE_SEND,
    COLLECTIVE_RECV,
    COLLECTIVE_KIND_COUNT,
} collective_kind;

/* "all_reduce" ... */
const char *collective_kind_name(collective_kind kind);

typedef struct collective_event {
    collective_kind kind; /* COLLECTIVE_KIND_COUNT for any other event. */
    bool is_wait;
} collective_event;

/* For "dist.all_reduce" and "dist.all_reduce.wait". */
collective_event collective_event_named(span name);

/* A summary keeps only the latest few, in order of time. */
typedef struct collective_call {
    int64_t number;
    int64_t bytes;   /* -1 if unknown. */
    int64_t open_ps; /* How long the host had been in it when the capture ended, or 0. */
    name_id group;
    name_id ranks; /* The group's members, or 0 for all. */
    int32_t peer;  /* The other rank of a send or a receive, or -1. */
    uint32_t kind; /* collective_kind */
} collective_call;

static inline bool collective_is_message(const collective_call *call)
{
    return call->kind == COLLECTIVE_SEND || call->kind == COLLECTIVE_RECV;
}

/* Whether a list such as "0,2,5", "4-7" or "0-56/8" has the rank. */
bool collective_ranks_have(span ranks, int64_t rank);

/* How many ranks such a list has, or 0 if it is none. */
uint32_t collective_ranks_count(span ranks);

/* For one that was read from a file, whose summary has `name_count` names. */
static inline bool collective_call_is_sound(const collective_call *call, size_t name_count)
{
    return call->group < name_count && call->ranks < name_count && call->number > 0 &&
           call->open_ps >= 0 && call->kind < COLLECTIVE_KIND_COUNT;
}

typedef enum exchange_flag {
    EXCHANGE_IS_NUMBERED = 1, /* Else `number` is its place among those of its kind in its step. */
    EXCHANGE_BY_HOOKS = 2,    /* The times are those of the call and its wait. */
    EXCHANGE_WAS_AWAITED = 4,
    EXCHANGE_PARTLY_SEEN = 8, /* It may have begun or ended unseen, beside other work. */
    EXCHANGE_ON_DEVICE = 16,
} exchange_flag;

enum { MOST_EXCHANGES = 4096 };
#define EXCHANGE_NO_STEP INT64_MIN

/* One host's part in a collective that it finished, whoever recorded it. */
typedef struct exchange {
    int64_t start_ps;
    int64_t blocks_ps; /* From when the host or its stream waited. */
    int64_t end_ps;
    int64_t step_number; /* Of the main series. */
    int64_t number;      /* 0 if unknown. */
    int64_t bytes;       /* -1 if unknown. */
    name_id group;
    uint32_t group_size; /* 0 if unknown. */
    int32_t peer;        /* The other rank of a send or a receive, or -1. */
    uint16_t kind;       /* collective_kind; COLLECTIVE_KIND_COUNT for any other. */
    uint16_t flags;      /* exchange_flag bits. */
} exchange;

static inline bool exchange_is_message(const exchange *one)
{
    return one->kind == COLLECTIVE_SEND || one->kind == COLLECTIVE_RECV;
}

/* Whether no member can finish it before all have begun. */
static inline bool exchange_holds_all(const exchange *one)
{
    return one->kind == COLLECTIVE_ALL_REDUCE || one->kind == COLLECTIVE_ALL_GATHER ||
           one->kind == COLLECTIVE_ALL_TO_ALL || one->kind == COLLECTIVE_REDUCE_SCATTER ||
           one->kind == COLLECTIVE_BARRIER;
}
