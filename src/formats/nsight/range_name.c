#include "formats/nsight/range_name.h"

#include "base/array.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

static size_t place_of(span text, const char *part)
{
    const char *found = memmem(text.data, text.size, part, strlen(part));
    return found == NULL ? text.size : (size_t)(found - text.data);
}

/* The nested lists of numbers that `text` starts with, or the empty span. */
static span leading_lists(span text)
{
    size_t depth = 0;
    for (size_t i = 0; i < text.size && text.data[0] == '['; i++) {
        char byte = text.data[i];
        depth += byte == '[';
        if (byte == ']' && --depth == 0) {
            return (span){text.data, i + 1};
        }
        if (byte == '\0' || strchr("[], 0123456789", byte) == NULL) {
            break;
        }
    }
    return SPAN("");
}

/* emit_nvtx() writes "aten::mm, seq = 1, op_id = 7, sizes = [[2, 3], [3, 4]]". */
static void cut_pytorch_details(range_name *out)
{
    static const char SIZES[] = ", sizes = ";
    span text = out->name;
    size_t sequence = place_of(text, ", seq = ");
    size_t sizes = place_of(text, SIZES);
    out->name.size = MIN_OF(MIN_OF(sequence, sizes), place_of(text, ", op_id = "));
    out->is_op =
        out->name.size < text.size &&
        (sequence < text.size || span_starts_with(text, "aten::") ||
         span_starts_with(text, "autograd::") || span_starts_with(text, "torch::autograd::"));
    size_t start = MIN_OF(sizes + strlen(SIZES), text.size);
    out->shapes = leading_lists((span){text.data + start, text.size - start});
}

static bool ends_with_word(span text, const char *word)
{
    size_t size = strlen(word);
    return text.size >= size && strncasecmp(text.data + text.size - size, word, size) == 0 &&
           (text.size == size || !isalpha((unsigned char)text.data[text.size - size - 1]));
}

static void cut_count(range_name *out)
{
    span stem = out->name;
    while (stem.size > 0 && isdigit((unsigned char)stem.data[stem.size - 1])) {
        stem.size--;
    }
    span digits = {stem.data + stem.size, out->name.size - stem.size};
    while (stem.size > 0 && strchr(" _-=:#", stem.data[stem.size - 1]) != NULL) {
        stem.size--;
    }
    bool is_step = ends_with_word(stem, "step") || ends_with_word(stem, "iter") ||
                   ends_with_word(stem, "iteration");
    /* A batch may be a step, its loading, or a part of one, so its repeats must tell. */
    if ((is_step || ends_with_word(stem, "batch")) && text_to_int(digits, &out->number)) {
        out->name = stem;
        out->has_number = true;
        out->is_step = is_step;
    }
}

range_name range_name_parse(span text)
{
    range_name out = {.name = text};
    if (text.size > 0) {
        cut_pytorch_details(&out);
    }
    if (!out.is_op) {
        cut_count(&out);
    }
    return out;
}
