/* Finds the CUPTI that belongs to the program's CUDA. */
#pragma once

#include "base/error.h"
#include "cupti/cupti_api.h"

stepscope_status cupti_load(cupti_api *api, stepscope_error *error);

/* Turns what a function of `api` returned into a status. */
stepscope_status cupti_check(const cupti_api *api, int result, const char *action,
                             stepscope_error *error);
