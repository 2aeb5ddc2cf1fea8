/* The causes that a verdict can name. Each is a row of CAUSES: a test that finds its cost in the
 * ledger, the words for what it found, and a remedy. docs/metrics.md defines them. */
#pragma once

#include "analysis/verdict/search.h"

/* What a cause's test can be trusted on. All but the first get two whole steps or more. */
typedef enum cause_basis {
    BASIS_TRIGGER, /* It ended the job, so it comes first, and has no cost for each step. */
    BASIS_SCOPES,  /* Any steps. */
    BASIS_WAITS,   /* Any steps, but without ops a wait that a device's queue hides looks real. */
    BASIS_OPS,     /* Not the steps after the framework's tracer ended. */
} cause_basis;

typedef struct cause {
    const char *name; /* Rows that share one are losses with different remedies. */
    cause_basis basis;
    cause_test *test;
    cause_evidence *evidence;
    const char *remedies[FRAMEWORK_COUNT]; /* The first serves where a framework has none. */
    cause_evidence *locate;                /* Finds the user's line in the samples. May be NULL. */
    time_owner owner;                      /* Whose replay says what mending it gives, if any's. */
    bool repeats;                          /* It is tested until it finds no more. */
} cause;

/* In the order in which they are tested. Ends with a NULL name. */
extern const cause CAUSES[];

/* The first row with that name, or NULL. */
const cause *cause_named(const char *name);

/* In the framework's own terms. */
const char *cause_remedy(const cause *which, framework maker);
