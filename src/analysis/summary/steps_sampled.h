/* Steps from samples alone, for a job that was attached to.
 *
 * A step ends where the thread leaves an optimizer's `step`, or else where a function goes back to
 * an earlier line. Samples can miss either, so only a cut that comes out even is believed. */
#pragma once

#include "analysis/summary/stack_tree.h"

/* Adds a series and its steps, if the samples show one. False without memory. */
bool steps_from_samples(const read_thread *training, host_summary *out);
