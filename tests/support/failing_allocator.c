#include "support/failing_allocator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_long countdown = -1;
static atomic_bool refused;

void allocator_fail_after(long count)
{
    refused = false;
    countdown = count;
}

bool allocator_has_failed(void)
{
    countdown = -1;
    return refused;
}

static bool refuses(void)
{
    if (countdown < 0 || countdown-- != 0) {
        return false;
    }
    refused = true;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names. */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return refuses() ? NULL : __real_##name arguments;                                         \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *old, size_t size), (old, size))
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
