#include "query/value.h"

#include <sqlite3.h>

void value_return(sqlite3_context *context, query_value value)
{
    switch (value.type) {
    case VALUE_WHOLE:
        sqlite3_result_int64(context, value.whole);
        break;
    case VALUE_REAL:
        sqlite3_result_double(context, value.real);
        break;
    case VALUE_TEXT:
        sqlite3_result_text64(context, value.text.data, value.text.size,
                              value.is_passing ? SQLITE_TRANSIENT : SQLITE_STATIC, SQLITE_UTF8);
        break;
    default:
        sqlite3_result_null(context);
    }
}
