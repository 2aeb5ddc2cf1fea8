#include "store/session_name.h"

#include "base/clock.h"

#define SESSION_FORMAT "%Y_%m_%d_%H_%M_%S"

static bool parse(const char *name, struct tm *out)
{
    enum { LAST_YEAR_IN_NANOSECONDS = 2261 - 1900 };
    *out = (struct tm){.tm_isdst = -1};
    const char *end = strptime(name, SESSION_FORMAT, out);
    return end != NULL && *end == '\0' && out->tm_year >= 70 &&
           out->tm_year <= LAST_YEAR_IN_NANOSECONDS;
}

void session_name_at(char name[SESSION_NAME_CAPACITY], int64_t unix_ns)
{
    time_t second = unix_ns / NS_PER_SECOND;
    struct tm parts = {0};
    localtime_r(&second, &parts);
    strftime(name, SESSION_NAME_CAPACITY, SESSION_FORMAT, &parts);
}

bool session_name_time(const char *name, int64_t *unix_ns)
{
    struct tm parts;
    if (!parse(name, &parts)) {
        return false;
    }
    *unix_ns = mktime(&parts) * NS_PER_SECOND;
    return true;
}

bool session_name_advance(char name[SESSION_NAME_CAPACITY])
{
    struct tm parts;
    if (!parse(name, &parts)) {
        return false;
    }
    time_t next = timegm(&parts) + 1;
    return gmtime_r(&next, &parts) != NULL &&
           strftime(name, SESSION_NAME_CAPACITY, SESSION_FORMAT, &parts) > 0;
}
