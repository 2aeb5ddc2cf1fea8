/* Text stored once and named by number. A zeroed table is empty, and number 0 is "".
 * A failed allocation sets `failed` and gives 0, so that a caller checks once, at the end. */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "base/text.h"
#include "model/id_map.h"

#include <stdarg.h>

/* Longer text is cut to this. */
enum { NAME_MAX_BYTES = 1 << 16 };

typedef uint32_t name_id;

typedef struct name_table {
    ARRAY_OF(char) bytes;
    ARRAY_OF(uint64_t) ends; /* Just past the terminator of name 1, 2 ... */
    id_map by_hash;
    bool failed;
} name_table;

static inline uint64_t name_hash(span text)
{
    return text_hash(TEXT_HASH_SEED, text);
}

/* `text` must not point into the same table. */
name_id names_add(name_table *names, span text);
name_id names_format(name_table *names, const char *format, ...) PRINTF_LIKE(2);
name_id names_vformat(name_table *names, const char *format, va_list arguments);

/* Terminated too. Valid until the next addition. */
static inline span names_get(const name_table *names, name_id id)
{
    if (id == 0) {
        return SPAN("");
    }
    uint64_t start = id == 1 ? 0 : names->ends.items[id - 2];
    return (span){names->bytes.items + start, names->ends.items[id - 1] - start - 1};
}

static inline const char *names_text(const name_table *names, name_id id)
{
    return names_get(names, id).data;
}

/* One more than the highest number. */
static inline size_t names_count(const name_table *names)
{
    return names->ends.count + 1;
}

void names_release(name_table *names);
