/* Training stops for evaluation: steps of that name, and the gaps after them. */
#pragma once

#include "analysis/verdict/search.h"

cause_test evaluation_test;
cause_evidence evaluation_evidence;
