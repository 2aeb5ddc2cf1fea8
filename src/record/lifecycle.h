#pragma once

/* Warns, once, when the agent has died or stopped. The library has no thread to notice that, so
 * the end of a step asks now and then. Never waits for the agent. */
void lifecycle_check_agent(void);
