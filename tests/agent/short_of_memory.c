/* An agent whose allocation number REFUSE_ALLOCATION fails. It says so as it ends. */
#include "agent/agent.h"
#include "support/failing_allocator.h"

#include <event2/event.h>
#include <malloc.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
void *__real_malloc(size_t size);
void *__real_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static void *take(int size)
{
    return __real_malloc((size_t)size);
}

static void *resize(void *old, int size)
{
    return __real_realloc(old, (size_t)size);
}

static int size_of(void *block)
{
    return (int)malloc_usable_size(block);
}

static int round_up(int size)
{
    return (size + 7) & ~7;
}

/* SQLite makes thousands, which history_test.c refuses in turn without a process for each. */
static void spare_sqlite(void)
{
    sqlite3_mem_methods methods;
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &methods);
    sqlite3_config(SQLITE_CONFIG_MALLOC,
                   &(sqlite3_mem_methods){take, free, resize, size_of, round_up, methods.xInit,
                                          methods.xShutdown});
}

int main(void)
{
    const char *number = getenv("REFUSE_ALLOCATION");
    if (number == NULL || fork() != 0) {
        _exit(0);
    }
    /* libevent drops a request or a timer when its own fail, and does not tell us. */
    event_set_mem_functions(__real_malloc, __real_realloc, free);
    spare_sqlite();
    allocator_fail_after(strtol(number, NULL, 10));
    (void)agent_run(STDIN_FILENO, NULL);
    fputs(allocator_has_failed() ? "agent: one was refused\n" : "agent: none was refused\n",
          stderr);
    return 0;
}
