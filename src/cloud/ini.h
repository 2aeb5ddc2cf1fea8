/* The settings files of gcloud and of AWS's tools. */
#pragma once

#include "base/span.h"

/* The value of `key` under "[section]", or the empty span. The last one counts. */
span ini_value(span text, const char *section, const char *key);

/* The same for a key that is indented below "group =". */
span ini_nested_value(span text, const char *section, const char *group, const char *key);

bool ini_has_section(span text, const char *section);
