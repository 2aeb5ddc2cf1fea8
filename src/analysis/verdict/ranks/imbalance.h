/* Work that is shared out unevenly, so that every step goes at the pace of its largest share. */
#pragma once

#include "analysis/verdict/search.h"

/* One stage of a pipeline has more than the others. */
cause_test stages_test;
cause_evidence stages_evidence;

/* The late host varies from step to step. */
cause_test uneven_test;
cause_evidence uneven_evidence;
