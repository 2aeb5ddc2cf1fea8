/* Notices the trouble that is worth a capture: a slow step, a lasting slowdown, a hang, a death. */
#pragma once

#include "agent/trainer.h"

/* A step_observer, whose context is the trainer. */
void triggers_observe_step(void *context, history_step *step, step_series *series);

void triggers_check_hang(trainer *source);
void triggers_report_death(trainer *source);

/* Whether no step has finished for far too long. */
bool triggers_is_hung(const trainer *source);
