#include "query/result.h"

void result_add_column(query_result *result, span name)
{
    name_table *columns = &result->columns;
    name_id wanted = (name_id)++result->column_count;
    name.size = MIN_OF(name.size, NAME_MAX_BYTES / 2);
    name_id got = names_add(columns, name);
    for (size_t number = 2; got != wanted && !columns->failed; number++) {
        got = names_format(columns, "%.*s:%zu", SPAN_PRINT(name), number);
    }
    result->failed |= columns->failed;
}

void result_add_value(query_result *result, query_value value)
{
    result_cell cell = {value.type};
    if (value.type == VALUE_WHOLE) {
        cell.whole = value.whole;
    } else if (value.type == VALUE_REAL) {
        cell.real = value.real;
    } else if (value.type == VALUE_TEXT && value.text.size > 0) {
        if (!column_reserve(&result->texts, result->texts.count + value.text.size)) {
            result->failed = true;
            return;
        }
        cell.text_offset = result->texts.count;
        cell.text_size = (uint32_t)value.text.size;
        memcpy(result->texts.items + result->texts.count, value.text.data, value.text.size);
        result->texts.count += value.text.size;
    }
    result->failed |= !column_push(&result->cells, cell);
}

query_value result_value(const query_result *result, size_t row, size_t column)
{
    const result_cell *cell = &result->cells.items[row * result->column_count + column];
    if (cell->type == VALUE_TEXT) {
        const char *text = cell->text_size == 0 ? "" : result->texts.items + cell->text_offset;
        return (query_value){VALUE_TEXT, .text = {text, cell->text_size}};
    }
    return cell->type == VALUE_WHOLE  ? value_of_whole(cell->whole)
           : cell->type == VALUE_REAL ? value_of_real(cell->real)
                                      : NO_VALUE;
}

void query_result_release(query_result *result)
{
    names_release(&result->columns);
    names_release(&result->notes);
    column_release(&result->cells);
    column_release(&result->texts);
    *result = (query_result){0};
}
