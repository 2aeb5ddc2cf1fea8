/* Causes that samples show within the model's own time, in no line of the user's. */
#pragma once

#include "analysis/verdict/search.h"

/* Another thread keeps the GIL from the training thread. */
cause_test gil_test;
cause_evidence gil_evidence;

/* PyTorch's anomaly detection is on, and formats a stack for every op. */
cause_test anomaly_mode_test;
cause_evidence anomaly_mode_evidence;
