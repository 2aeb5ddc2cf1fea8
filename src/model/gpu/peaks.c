#include "model/gpu/peaks.h"

#include "base/array.h"

#include <ctype.h>

/* The first row whose words are all in the name wins. A device is what a profile shows as one: half
 * of an MI250, a TPU v3 or a TPU7x. */
static const struct {
    const char *words;
    double teraflops;
    double gigabytes;
} PEAKS[] = {
    /* Parts of a card, and namesakes with other rates. */
    {"mig"},
    {"laptop"},
    {"ti"},
    {"d"},

    {"gb200", 2500, 8000},
    {"b200", 2250, 7700},
    {"h200 nvl", 835, 4800},
    {"h200", 989, 4800},
    {"gh200 144g", 989, 4900},
    {"gh200", 989, 4000},
    {"h100 nvl", 835, 3900},
    {"h100 pcie", 756, 2000},
    {"h100", 989, 3350},
    {"h800 pcie", 756, 2000},
    {"h800", 989, 3350},
    {"h20 3e", 148, 4800},
    {"h20", 148, 4000},
    {"a100 80gb pcie", 312, 1935},
    {"a100 80gb", 312, 2039},
    {"a100", 312, 1555},
    {"a800 sxm4 80gb", 312, 2039},
    {"a40", 150, 696},
    {"a30", 165, 933},
    {"a10g", 70, 600},
    {"a10", 125, 600},
    {"l40s", 362, 864},
    {"l40", 181, 864},
    {"l4", 121, 300},
    {"t4", 65, 320},
    {"v100 pcie", 112, 900},
    {"v100", 125, 900},
    {"rtx a6000", 155, 768},
    {"rtx 5090", 209.5, 1792},
    {"rtx 4090", 165, 1008},
    {"rtx 3090", 71, 936},

    {"mi355x", 2500, 8000},
    {"mi325x", 1307, 6000},
    {"mi300x", 1307, 5300},
    {"mi300a", 981, 5300},
    {"mi250x", 191.5, 1638},
    {"mi250", 181, 1638},
    {"mi210", 181, 1638},

    {"tpu7x", 1155, 3700},
    {"tpu v6 lite", 918, 1640},
    {"tpu v6e", 918, 1640},
    {"tpu v5 lite", 197, 819},
    {"tpu v5e", 197, 819},
    {"tpu v5p", 459, 2765},
    {"tpu v5", 459, 2765},
    {"tpu v4 lite"},
    {"tpu v4", 275, 1200},
    {"tpu v3", 61.5, 450},
};

static bool has_word(span words, span wanted)
{
    while (words.size > 0) {
        if (span_equal(span_take_until(&words, ' '), wanted)) {
            return true;
        }
    }
    return false;
}

device_peaks device_peaks_named(span name)
{
    char words[128];
    size_t size = MIN_OF(name.size, sizeof words);
    for (size_t i = 0; i < size; i++) {
        int byte = (unsigned char)name.data[i];
        words[i] = (char)(isalnum(byte) ? tolower(byte) : ' ');
    }
    for (size_t i = 0; i < ARRAY_COUNT(PEAKS); i++) {
        bool matches = true;
        for (span wanted = span_of(PEAKS[i].words); wanted.size > 0 && matches;) {
            matches = has_word((span){words, size}, span_take_until(&wanted, ' '));
        }
        if (matches) {
            return (device_peaks){PEAKS[i].teraflops * 1e12, PEAKS[i].gigabytes * 1e9};
        }
    }
    return (device_peaks){0};
}
