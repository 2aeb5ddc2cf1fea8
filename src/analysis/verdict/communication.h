/* Time in collectives that no late host explains. */
#pragma once

#include "analysis/verdict/search.h"

cause_test communication_test;
cause_evidence communication_evidence;
