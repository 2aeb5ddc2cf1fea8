/* The cause "compile": steps after the first are compiled again. */
#pragma once

#include "analysis/verdict/search.h"

cause_test compile_test;
cause_evidence compile_evidence;
