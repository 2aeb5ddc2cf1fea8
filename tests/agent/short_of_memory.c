/* An agent whose allocation number REFUSE_ALLOCATION fails. It says so as it ends. */
#include "agent/agent.h"
#include "support/failing_allocator.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
void *__real_malloc(size_t size);
void *__real_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

int main(void)
{
    const char *number = getenv("REFUSE_ALLOCATION");
    if (number == NULL || fork() != 0) {
        _exit(0);
    }
    /* libevent drops a request or a timer when its own fail, and does not tell us. */
    event_set_mem_functions(__real_malloc, __real_realloc, free);
    allocator_fail_after(strtol(number, NULL, 10));
    (void)agent_run(STDIN_FILENO, NULL);
    fputs(allocator_has_failed() ? "agent: one was refused\n" : "agent: none was refused\n",
          stderr);
    return 0;
}
