/* Follows one trainer, and adds what it does to a run's history: its steps, counters and stacks,
 * and how it ends. All of it happens on the loop, in memory. */
#pragma once

#include "agent/process/trainer.h"
#include "history/run.h"

/* `news` must outlive the trainer. False if memory runs out. */
bool notes_attach(trainer *watched, run_history *news);

/* Whether it has joined, first stepped or ended since notes_collect(). */
bool notes_are_urgent(const trainer *watched);

/* Adds what is not added as it happens. False if its end is in the history already. */
bool notes_collect(trainer *watched);
