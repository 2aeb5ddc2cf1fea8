/* The table of sources, and their state for each trainer. */
#pragma once

#include "agent/sources/source.h"

/* In the order in which each is called. */
extern const source *const SOURCES[];
extern const size_t SOURCE_COUNT;

bool source_applies(const source *candidate, const trainer *watched);

/* False if memory runs out. */
bool sources_attach(trainer *watched);

/* What that source's `attach` made for the trainer, or NULL. */
void *sources_watching(const trainer *watched, const source *wanted);
