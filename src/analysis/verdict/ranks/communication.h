/* The transfer itself, where no compute hides it. Waiting for a peer is not part of it. */
#pragma once

#include "analysis/verdict/search.h"

cause_test communication_test;
cause_evidence communication_evidence;
