#include <stepscope.h>

const char *stepscope_version(void)
{
    return STEPSCOPE_VERSION;
}
