/* The causes that are one part of the step. */
#pragma once

#include "analysis/verdict/search.h"

cause_test input_test;
cause_evidence input_evidence;

cause_test checkpoint_test;
cause_evidence checkpoint_evidence;

cause_test compile_test;
cause_evidence compile_evidence;

cause_test communication_test;
cause_evidence communication_evidence;

/* These three are all the cause "host", and exclude each other. */
cause_test starved_device_test;
cause_evidence starved_device_evidence;
cause_test garbage_collection_test;
cause_evidence garbage_collection_evidence;
cause_test idle_framework_test;
cause_evidence idle_framework_evidence;
