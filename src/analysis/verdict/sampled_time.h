/* From the time of the training thread's samples to what it costs a step. */
#pragma once

#include "analysis/verdict/search.h"

enum { SAMPLES_FOR_A_CAUSE = 10 };

/* The device works meanwhile, or the time is another cause's. */
bool samples_are_hidden(const stack_total *samples);

bool samples_are_of_a_collection(const host_summary *summary, const stack_total *samples);

double sampled_per_step_ps(const host_periods *one, double time_ps);

/* What XLA's recorded work hides is no loss. With a device, hidden samples are left out already. */
double sampled_exposed_ps(const host_periods *one, double cost_ps);

/* Moves the finding's cost to the script in the ledger. */
void sampled_give_to_script(verdict_search *search, const finding *found);
