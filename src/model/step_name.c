#include "model/step_name.h"

#include "base/array.h"

#include <ctype.h>

/* The Python package goes by the same words, in _steps.py. */
bool step_name_is_evaluation(span text)
{
    static const char *const BEGINNINGS[] = {" eval", " valid",   " val ",
                                             " test", " predict", " infer"};
    char words[128] = " ";
    size_t size = MIN_OF(text.size, sizeof words - 3);
    for (size_t i = 0; i <= size; i++) {
        words[i + 1] = i < size && isalpha((unsigned char)text.data[i]) ? text.data[i] : ' ';
    }
    bool is_found = false;
    for (size_t i = 0; i < ARRAY_COUNT(BEGINNINGS); i++) {
        is_found = is_found || strcasestr(words, BEGINNINGS[i]) != NULL;
    }
    return is_found;
}
