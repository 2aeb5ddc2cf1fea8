#include "cloud/ini.h"

#include "cloud/encoding.h"

#include <ctype.h>

static bool is_heading_of(span line, const char *section)
{
    span inside = {line.data + 1, line.size - 1};
    return span_is(without_blanks_around(span_take_until(&inside, ']')), section);
}

static span search(span text, const char *section, const char *group, const char *key,
                   bool *has_section)
{
    span found = SPAN("");
    bool is_inside = false;
    span open_group = SPAN(""); /* The last key, if it has no value, as AWS's "s3 =". */
    while (text.size > 0) {
        span raw = span_take_until(&text, '\n');
        span value = without_blanks_around(raw);
        if (span_starts_with(value, "[")) {
            is_inside = is_heading_of(value, section);
            open_group = SPAN("");
            *has_section |= is_inside;
        } else if (is_inside && span_contains(value, "=") && strchr("#;", value.data[0]) == NULL) {
            span name = without_blanks_around(span_take_until(&value, '='));
            bool is_nested = open_group.size > 0 && isspace((unsigned char)raw.data[0]);
            bool is_wanted =
                span_is(name, key) && span_is(is_nested ? open_group : SPAN(""), group);
            open_group = is_nested ? open_group : value.size == 0 ? name : SPAN("");
            found = is_wanted ? without_blanks_around(value) : found;
        }
    }
    return found;
}

span ini_value(span text, const char *section, const char *key)
{
    return ini_nested_value(text, section, "", key);
}

span ini_nested_value(span text, const char *section, const char *group, const char *key)
{
    bool has_section = false;
    return search(text, section, group, key, &has_section);
}

bool ini_has_section(span text, const char *section)
{
    bool has_section = false;
    (void)search(text, section, "", "", &has_section);
    return has_section;
}
