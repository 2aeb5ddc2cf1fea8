/* Finds the user's line behind a cause that scopes have shown, from the samples taken meanwhile. */
#pragma once

#include "analysis/verdict/blame.h"

cause_evidence locate_input;
cause_evidence locate_checkpoint;
cause_evidence locate_compile;
cause_evidence locate_evaluation;
cause_evidence locate_straggler;
cause_evidence locate_collector;

/* By the samples of the moments that the cause's owner has. */
cause_evidence locate_owner;

/* For a function of the training thread that waits: says where the other threads are. */
void describe_awaited_function(verdict_search *search, finding *found, const blame *waiter);
