/* What a GPU's counters show, above all where its kernels are not recorded. */
#pragma once

#include "analysis/verdict/search.h"

cause_test idle_matrix_units_test;
cause_evidence idle_matrix_units_evidence;

cause_test starved_test;
cause_evidence starved_evidence;

cause_test throttled_test;
cause_evidence throttled_evidence;

/* For how much of a step the host's GPU surely worked, and was surely idle. Both are 0 if that is
 * not measured, or if kernels tell. */
double gpu_busy_ps(const verdict_search *search, const host_periods *one);
double gpu_idle_ps(const host_periods *one);

/* If so, no wait of the host can cost a tenth. */
bool gpu_is_kept_busy(const verdict_search *search, const host_periods *one);

/* Says so if a GPU is idle for over a tenth of the time, with nothing to say why. */
bool describe_idle_gpu(const verdict_search *search, finding *found);
