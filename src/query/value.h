/* One value of SQL, on its way into SQLite or out of it. A zeroed one is NULL. */
#pragma once

#include "model/host.h"

#include <math.h>

typedef enum value_type { VALUE_NULL, VALUE_WHOLE, VALUE_REAL, VALUE_TEXT } value_type;

typedef struct query_value {
    value_type type;
    bool is_passing; /* Its text is valid only until the next value is made. */
    union {
        int64_t whole;
        double real;
        span text;
    };
} query_value;

#define NO_VALUE ((query_value){VALUE_NULL})

static inline query_value value_of_whole(int64_t whole)
{
    return (query_value){VALUE_WHOLE, .whole = whole};
}

static inline query_value value_of_real(double real)
{
    return isnan(real) ? NO_VALUE : (query_value){VALUE_REAL, .real = real};
}

/* SQLite has no whole numbers from 2^63 on. */
static inline query_value value_of_unsigned(uint64_t whole)
{
    return whole <= INT64_MAX ? value_of_whole((int64_t)whole) : value_of_real((double)whole);
}

static inline query_value value_of_ps(int64_t time_ps)
{
    return value_of_real((double)time_ps / (double)PS_PER_US);
}

/* In the model, text that is missing is empty. */
static inline query_value value_of_text(span text)
{
    return text.size == 0 ? NO_VALUE : (query_value){VALUE_TEXT, .text = text};
}

static inline query_value value_of_passing_text(span text)
{
    query_value value = value_of_text(text);
    value.is_passing = true;
    return value;
}

struct sqlite3_context;
void value_return(struct sqlite3_context *context, query_value value);
