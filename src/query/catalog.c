#include "query/catalog.h"

#include "analysis/tool.h"
#include "query/event_columns.h"
#include "query/plain_table.h"
#include "query/summary_tables.h"

#include <stdlib.h>
#include <strings.h>

#define LISTING "tables"

static stepscope_status offer(catalog *tables, const char *name, table *rows,
                              stepscope_error *error)
{
    return rows != NULL && !rows->set->failed && !rows->set->texts.failed &&
                   plain_table_add(tables->database, name, rows) == SQLITE_OK
               ? STEPSCOPE_OK
               : error_no_memory(error);
}

static stepscope_status run_tool(catalog *tables, const tool *which, const table_set **out,
                                 stepscope_error *error)
{
    size_t place = (size_t)(which - TOOLS);
    while (tables->ran.count <= place) {
        if (!array_push(&tables->ran, NULL)) {
            return error_no_memory(error);
        }
    }
    table_set **set = &tables->ran.items[place];
    bool has_run = *set != NULL;
    if (!has_run && (*set = calloc(1, sizeof **set)) == NULL) {
        return error_no_memory(error);
    }
    *out = *set;
    return has_run ? STEPSCOPE_OK
                   : tool_run(which, tables->capture, &(tool_options){0}, *set, error);
}

static bool is_taken(const char *name)
{
    bool found = false;
    for (const event_view *view = EVENT_VIEWS; view->name != NULL; view++) {
        found |= strcmp(view->name, name) == 0;
    }
    for (const summary_table *one = SUMMARY_TABLES; one->name != NULL; one++) {
        found |= strcmp(one->name, name) == 0;
    }
    return found;
}

/* A tool's main table has the tool's own name, where that is free. */
static void name_table_of(buffer *out, const tool *which, const table_set *set, size_t at)
{
    out->size = 0;
    buffer_append_text(out, which->name);
    if (at > 0 || is_taken(which->name)) {
        buffer_printf(out, "_%s", set->tables.items[at]->name);
    }
}

static void list_columns(table *listing, span name, const table_column *columns)
{
    buffer keys = {0};
    for (const table_column *column = columns; column->key != NULL; column++) {
        buffer_list_add(&keys, ", ", span_of(column->key));
    }
    table_add(listing, CELL_SPAN(name), CELL_SPAN(buffer_span(&keys)));
    listing->set->failed |= keys.failed;
    buffer_release(&keys);
}

static stepscope_status add_listing(catalog *tables, stepscope_error *error)
{
    static const table_column COLUMNS[] = {{"name", UNIT_TEXT}, {"columns", UNIT_TEXT}, {NULL}};
    table *listing = table_set_add(&tables->listing, LISTING, "", COLUMNS);
    if (listing == NULL) {
        return error_no_memory(error);
    }
    buffer text = {0};
    for (const event_view *view = EVENT_VIEWS; view->name != NULL; view++) {
        text.size = 0;
        for (const event_column *column = view->columns; column->name != NULL; column++) {
            buffer_list_add(&text, ", ", span_of(column->name));
        }
        table_add(listing, CELL_TEXT(view->name), CELL_SPAN(buffer_span(&text)));
    }
    for (const summary_table *one = SUMMARY_TABLES; one->name != NULL; one++) {
        list_columns(listing, span_of(one->name), one->columns);
    }
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        const table_set *set = NULL;
        bool has_tables = tool_has_data(which, tables->capture) &&
                          run_tool(tables, which, &set, NULL) == STEPSCOPE_OK;
        for (size_t i = 0; has_tables && i < set->tables.count; i++) {
            name_table_of(&text, which, set, i);
            list_columns(listing, buffer_span(&text), set->tables.items[i]->columns);
        }
    }
    tables->listing.failed |= text.failed;
    buffer_release(&text);
    return offer(tables, LISTING, listing, error);
}

/* `rest` is what follows the tool's name in `name`. */
static stepscope_status add_of_tool(catalog *tables, const tool *which, const char *name,
                                    const char *rest, stepscope_error *error)
{
    const table_set *set = NULL;
    TRY(run_tool(tables, which, &set, error));
    if (set->tables.count == 0) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "%s: not measured. %s", name,
                         which->how_to_record);
    }
    for (size_t i = 0; i < set->tables.count; i++) {
        if (rest[0] == '\0' || strcasecmp(rest + 1, set->tables.items[i]->name) == 0) {
            for (size_t j = 0; j < set->notes.count && set->tables.items[i]->hidden_count > 0;
                 j++) {
                table_set_note(&tables->own, "%s", names_text(&set->texts, set->notes.items[j]));
            }
            return offer(tables, name, set->tables.items[i], error);
        }
    }
    buffer known = {0};
    buffer one = {0};
    for (size_t i = 0; i < set->tables.count; i++) {
        name_table_of(&one, which, set, i);
        buffer_list_add(&known, ", ", buffer_span(&one));
    }
    error_write(error, STEPSCOPE_BAD_ARGUMENT,
                "no table is called \"%s\"; for this profile, the tool %s has: %s", name,
                which->name, buffer_text(&known));
    buffer_release(&one);
    buffer_release(&known);
    return STEPSCOPE_BAD_ARGUMENT;
}

stepscope_status catalog_add(catalog *tables, const char *name, stepscope_error *error)
{
    if (strcasecmp(name, LISTING) == 0) {
        return add_listing(tables, error);
    }
    for (const summary_table *one = SUMMARY_TABLES; one->name != NULL; one++) {
        if (strcasecmp(name, one->name) == 0) {
            table *rows = table_set_add(&tables->own, one->name, "", one->columns);
            for (size_t i = 0; rows != NULL && i < tables->capture->hosts.count; i++) {
                one->add_rows(&tables->capture->hosts.items[i], rows);
            }
            return offer(tables, name, rows, error);
        }
    }
    for (const tool *which = TOOLS; which->name != NULL; which++) {
        size_t size = strlen(which->name);
        if (strncasecmp(name, which->name, size) == 0 &&
            (name[size] == '\0' || name[size] == '_')) {
            return add_of_tool(tables, which, name, name + size, error);
        }
    }
    return error_set(error, STEPSCOPE_BAD_ARGUMENT,
                     "no table is called \"%s\"; SELECT * FROM " LISTING " lists them", name);
}

void catalog_release(catalog *tables)
{
    for (size_t i = 0; i < tables->ran.count; i++) {
        if (tables->ran.items[i] != NULL) {
            table_set_release(tables->ran.items[i]);
            free(tables->ran.items[i]);
        }
    }
    free((void *)tables->ran.items);
    table_set_release(&tables->own);
    table_set_release(&tables->listing);
}
