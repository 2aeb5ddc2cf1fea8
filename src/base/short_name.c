#include "base/short_name.h"

#include "base/array.h"

#include <ctype.h>

enum { LEAST_SHORTENED = 48, MOST_WORDS = 24 };

static const char COMMON_WORDS[] =
    "void,const,unsigned,char,int,long,array,Array,lambda,operator,anonymous,namespace,"
    "TensorIterator,TensorIteratorBase,TrivialOffsetCalculator,OffsetCalculator,LoadWithoutCast,"
    "StoreWithoutCast,gpu_kernel_impl,gpu_kernel_impl_nocast,func_wrapper_t,ReduceOp,AUnaryFunctor,"
    "BUnaryFunctor,BinaryFunctor,TensorListMetadata,TensorListScalarListMetadata,"
    "FusedOptimizerTensorListMetadata";

static const char NUMBER_TYPES[] = "float,double,bool,Half,BFloat16,__half,__nv_bfloat16";

static const char LAUNCHERS[] = "kernel,Kernel,Kernel2,device_kernel,reduce_kernel,"
                                "multi_tensor_apply_kernel,EigenMetaKernel";

typedef struct word_list {
    span items[MOST_WORDS];
    size_t count;
} word_list;

/* In the order in which they are shown. */
typedef enum word_sort { WORD_NAME, WORD_NUMBER_TYPE, WORD_VALUE, WORD_SORT_COUNT } word_sort;

typedef struct name_parts {
    span function;
    word_list words[WORD_SORT_COUNT];
} name_parts;

static bool is_letter(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_';
}

static bool is_listed(const char *list, span word)
{
    for (span rest = span_of(list); rest.size > 0;) {
        if (span_equal(span_take_until(&rest, ','), word)) {
            return true;
        }
    }
    return false;
}

static void add_argument(name_parts *parts, span word, int depth)
{
    bool is_value =
        isdigit((unsigned char)word.data[0]) || span_is(word, "true") || span_is(word, "false");
    word_list *list = &parts->words[is_value                        ? WORD_VALUE
                                    : is_listed(NUMBER_TYPES, word) ? WORD_NUMBER_TYPE
                                                                    : WORD_NAME];
    bool is_wanted = is_value ? depth == 1 : !is_listed(COMMON_WORDS, word);
    for (size_t i = 0; i < list->count && !is_value; i++) {
        is_wanted &= !span_equal(list->items[i], word);
    }
    if (is_wanted && list->count < MOST_WORDS) {
        list->items[list->count++] = word;
    }
}

/* False unless the name ends in template arguments or parameters. */
static bool read_parts(span name, name_parts *parts)
{
    int depth = 0;
    for (size_t at = 0; at < name.size;) {
        span rest = {name.data + at, name.size - at};
        char byte = name.data[at];
        if (span_starts_with(rest, "(anonymous namespace)")) {
            at += strlen("(anonymous namespace)");
        } else if (!is_letter(byte)) {
            depth += (byte == '<') - (byte == '>');
            if (depth <= 0 && (byte == '(' || byte == '>')) {
                return span_ends_with(name, ")") || span_ends_with(name, ">");
            }
            at++;
        } else {
            span word = {rest.data, 0};
            while (word.size < rest.size && is_letter(rest.data[word.size])) {
                word.size++;
            }
            bool is_namespace =
                span_starts_with((span){rest.data + word.size, rest.size - word.size}, "::");
            if (depth == 0) {
                parts->function = word;
            } else if (!is_namespace && name.data[at - 1] != '#') {
                add_argument(parts, word, depth);
            }
            at += word.size;
        }
    }
    return false;
}

/* `opening` goes before the first. False if there are none. */
static bool append_arguments(buffer *out, const name_parts *parts, const char *opening)
{
    size_t count = 0;
    for (word_sort sort = 0; sort < WORD_SORT_COUNT; sort++) {
        for (size_t i = 0; i < parts->words[sort].count; i++) {
            buffer_printf(out, "%s%.*s", count++ == 0 ? opening : ", ",
                          SPAN_PRINT(parts->words[sort].items[i]));
        }
    }
    return count > 0;
}

/* A kernel returns nothing, and only a template's name says so. */
static bool is_a_kernel(span name)
{
    return span_starts_with(name, "void ");
}

bool short_name_append(buffer *out, span name)
{
    name_parts parts = {0};
    if (name.size < LEAST_SHORTENED || !is_a_kernel(name) || !read_parts(name, &parts) ||
        parts.function.size == 0) {
        return false;
    }
    bool only_launches =
        is_listed(LAUNCHERS, parts.function) || span_contains(parts.function, "elementwise_kernel");
    if (only_launches && parts.words[WORD_NAME].count > 0) {
        (void)append_arguments(out, &parts, "");
        buffer_printf(out, " (%.*s)", SPAN_PRINT(parts.function));
        return true;
    }
    buffer_append(out, parts.function.data, parts.function.size);
    if (append_arguments(out, &parts, "<")) {
        buffer_append_char(out, '>');
    }
    return true;
}

span short_name_difference(span name, span other)
{
    size_t first = 0;
    while (first < name.size && first < other.size && name.data[first] == other.data[first]) {
        first++;
    }
    while (first > 0 && is_letter(name.data[first - 1])) {
        first--;
    }
    size_t end = first;
    while (end < name.size && is_letter(name.data[end])) {
        end++;
    }
    return (span){name.data + first, end - first};
}
