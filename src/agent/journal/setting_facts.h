/* What a run was started with, and on what: its command, versions and hardware. Nothing is taken
 * from the environment but the scheduler's name for the job. */
#pragma once

#include "history/run.h"

/* Reads files, and may block. A Python program's libraries are known once it has imported them. */
void setting_facts_add(run_history *run, int pid);
