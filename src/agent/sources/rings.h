/* The steps and scopes in a trainer's rings, and the XSpace that every worker delivers. */
#pragma once

#include "agent/sources/source.h"

extern const source RINGS_SOURCE;
