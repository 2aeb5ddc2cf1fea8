/* Lets the agent read this process's Python stacks where Yama admits only ancestors and one named
 * process with its descendants. Without Yama nothing changes.
 *
 * A trainer names its agent. A data loader's workers often start before there is one, so under
 * `stepscope run` every process first names `run`, which adopts the agents. A fork forgets the
 * name, so the child says it again. */
#pragma once

/* Does nothing for 0. */
void reader_permit_grant(int pid);

void reader_permit_grant_to_run(void);
