/* Members leave a collective together, which shows how far apart their clocks are. */
#pragma once

#include "model/profile.h"

/* Moves the hosts whose collectives contradict their clocks, and says so. For a finished profile.
 */
stepscope_status clocks_align(profile *capture, stepscope_error *error);
