/* The ledger as the user sees it: a table of owners, what is unexplained, hints and notes. */
#pragma once

#include "analysis/verdict/search.h"

/* The share of the pace, from 0 to 1, that has no owner. NaN without steps. */
double accounts_unexplained(verdict_search *search);

/* Adds the tables "ledger" and "hints", and notes on the tracer and the steps that were left out.
 * `blamed` is the verdict's owner, or OWNER_NONE. */
void accounts_add(verdict_search *search, time_owner blamed, table_set *out);
