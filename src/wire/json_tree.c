#include "wire/json_tree.h"

#include "base/text.h"

#include <setjmp.h>
#include <stdlib.h>
#include <sys/queue.h>

json_t *json_from_span(span text)
{
    json_t *tree = NULL;
    (void)json_tree_parse(text, 0, &tree, NULL);
    return tree;
}

const char *json_member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text == NULL ? "" : text;
}

int64_t json_member_int(const json_t *object, const char *key)
{
    int64_t value = 0;
    return text_to_int(span_of(json_member_text(object, key)), &value)
               ? value
               : json_integer_value(json_object_get(object, key));
}

double json_member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static int append_dumped(const char *bytes, size_t size, void *out)
{
    buffer_append(out, bytes, size);
    return 0;
}

void json_append_to(buffer *out, const json_t *value)
{
    size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12);
    out->failed |= json_dump_callback(value, append_dumped, out, flags) != 0;
}

char *json_to_text(const json_t *value, size_t flags)
{
    buffer text = {0};
    if (json_dump_callback(value, append_dumped, &text, flags) != 0 || text.failed) {
        buffer_release(&text);
    }
    (void)buffer_text(&text);
    return text.data;
}

/* Jansson's lexer goes on after a failed allocation, and may then read past its buffer. So a parse
 * is left at once by a jump, and its blocks are on a list, from which they can be freed. */
typedef struct block {
    _Alignas(16) LIST_ENTRY(block) siblings; /* `le_prev` is NULL once it is on no list. */
} block;

static _Thread_local struct {
    bool is_running;
    jmp_buf out_of_memory;
    LIST_HEAD(, block) blocks;
} parse;

static void *allocate(size_t size)
{
    block *made = malloc(sizeof *made + size);
    if (made == NULL && parse.is_running) {
        longjmp(parse.out_of_memory, 1);
    }
    if (made == NULL) {
        return NULL;
    }
    made->siblings.le_prev = NULL;
    if (parse.is_running) {
        LIST_INSERT_HEAD(&parse.blocks, made, siblings);
    }
    return made + 1;
}

static void release(void *memory)
{
    block *freed = memory == NULL ? NULL : (block *)memory - 1;
    if (freed != NULL && freed->siblings.le_prev != NULL) {
        LIST_REMOVE(freed, siblings);
    }
    free(freed);
}

/* Before there are threads, since Jansson keeps the functions without a lock. */
__attribute__((constructor)) static void watch_allocations(void)
{
    json_set_alloc_funcs(allocate, release);
}

static bool end_parse(bool is_whole)
{
    for (block *each = LIST_FIRST(&parse.blocks), *next = NULL; each != NULL; each = next) {
        next = LIST_NEXT(each, siblings);
        each->siblings.le_prev = NULL;
        if (!is_whole) {
            free(each);
        }
    }
    LIST_INIT(&parse.blocks);
    parse.is_running = false;
    return is_whole;
}

bool json_tree_parse(span text, size_t flags, json_t **out, json_error_t *fault)
{
    *out = NULL;
    if (setjmp(parse.out_of_memory) != 0) {
        return end_parse(false);
    }
    parse.is_running = true;
    *out = json_loadb(text.data, text.size, flags, fault);
    return end_parse(true);
}
