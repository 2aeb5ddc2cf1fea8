/* An agent whose allocation number REFUSE_ALLOCATION fails. It says so as it ends. */
#include "agent/agent.h"
#include "support/failing_allocator.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void)
{
    const char *number = getenv("REFUSE_ALLOCATION");
    if (number == NULL || fork() != 0) {
        _exit(0);
    }
    allocator_fail_after(strtol(number, NULL, 10));
    (void)agent_run(STDIN_FILENO, NULL);
    fputs(allocator_has_failed() ? "agent: one was refused\n" : "agent: none was refused\n", stderr);
    return 0;
}
