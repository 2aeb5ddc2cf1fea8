#include "sampler/line_table.h"

/* Pairs of a length in bytes and a step in lines. */
static int64_t find_in_pairs(const uint8_t *at, const uint8_t *end, int64_t line, uint64_t offset)
{
    for (uint64_t covered = 0; end - at >= 2 && covered <= offset; at += 2) {
        covered += at[0];
        line += (int8_t)at[1] == INT8_MIN ? 0 : (int8_t)at[1];
    }
    return line;
}

/* Six bits a byte, lowest first, and then the sign in the lowest bit of the whole. */
static int64_t read_step(const uint8_t *at, const uint8_t *end)
{
    int64_t value = 0;
    for (int shift = 0; at < end && shift <= 30; shift += 6) {
        value |= (int64_t)(*at & 63) << shift;
        if ((*at++ & 64) == 0) {
            break;
        }
    }
    return (value & 1) != 0 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has its top bit set. It holds the entry's form and its length. */
static int64_t find_in_entries(const uint8_t *at, const uint8_t *end, int64_t line, uint64_t offset)
{
    enum { FIRST_SMALL_STEP = 10, FIRST_LONG_STEP = 13, NO_LINE = 15 };
    for (uint64_t covered = 0; at < end && covered <= offset; at++) {
        if ((*at & 128) == 0) {
            continue;
        }
        int form = *at >> 3 & 15;
        covered += 2 * (uint64_t)((*at & 7) + 1);
        if (form >= FIRST_SMALL_STEP && form != NO_LINE) {
            line += form < FIRST_LONG_STEP ? form - FIRST_SMALL_STEP : read_step(at + 1, end);
        }
    }
    return line;
}

uint32_t line_table_find(span table, int minor, int32_t first_line, uint64_t offset)
{
    const uint8_t *at = (const uint8_t *)table.data;
    int64_t line = minor == 10 ? find_in_pairs(at, at + table.size, first_line, offset)
                               : find_in_entries(at, at + table.size, first_line, offset);
    return line < 0 || line > INT32_MAX ? 0 : (uint32_t)line;
}
