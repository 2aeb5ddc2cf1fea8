/* Most of a trace's bytes are arguments that nobody has asked for yet. This finds their end.
 * A closing quote must be followed by punctuation or space: without that check, one unescaped
 * quote would turn strings inside out and hide the events that follow. */
#include "wire/json_reader.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

static bool may_follow_string(char byte)
{
    return (unsigned char)byte <= ' ' || byte == ':' || byte == ',' || byte == '}' || byte == ']';
}

static char closer_of(char opener)
{
    return opener == '{' ? '}' : ']';
}

const char *json_skip_nested_portably(const char *at, const char *end)
{
    char opener = *at;
    char closer = closer_of(opener);
    for (int depth = 0; at < end && depth <= JSON_MAX_DEPTH;) {
        char byte = *at++;
        if (byte == '"') {
            while (at < end && *at != '"') {
                at += *at == '\\' && end - at > 1 ? 2 : 1;
            }
            if (end - at < 2 || !may_follow_string(*++at)) {
                return NULL;
            }
        } else if (byte == opener) {
            depth++;
        } else if (byte == closer && --depth == 0) {
            return at;
        }
    }
    return NULL;
}

#if defined(__x86_64__)

#define VECTORISED __attribute__((target("avx2,pclmul,bmi")))

enum { BLOCK = 64 };

typedef struct block {
    __m256i low;
    __m256i high;
} block;

VECTORISED static inline uint64_t bits_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high)
                                                     << 32;
}

VECTORISED static inline uint64_t where_is(block bytes, char wanted)
{
    __m256i all = _mm256_set1_epi8(wanted);
    return bits_of(_mm256_cmpeq_epi8(bytes.low, all), _mm256_cmpeq_epi8(bytes.high, all));
}

VECTORISED static inline __m256i are_followers(__m256i bytes)
{
    __m256i space = _mm256_set1_epi8(' ');
    __m256i blank = _mm256_cmpeq_epi8(_mm256_max_epu8(bytes, space), space);
    __m256i closer = _mm256_cmpeq_epi8(_mm256_or_si256(bytes, space), _mm256_set1_epi8('}'));
    __m256i colon = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(':'));
    __m256i comma = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(','));
    return _mm256_or_si256(_mm256_or_si256(blank, closer), _mm256_or_si256(colon, comma));
}

/* Sets each bit that has an odd number of set bits at or below it. */
VECTORISED static inline uint64_t running_parity(uint64_t bits)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

/* NULL leaves the answer to the portable code: at an escape, a fault, or the end of the text. */
VECTORISED static const char *skip_by_blocks(const char *at, const char *end)
{
    char opener = *at;
    uint64_t inside_before = 0;
    uint64_t closed_before = 0;
    for (int depth = 0; end - at >= BLOCK; at += BLOCK) {
        block bytes = {_mm256_loadu_si256((const __m256i *)at),
                       _mm256_loadu_si256((const __m256i *)at + 1)};
        uint64_t quotes = where_is(bytes, '"');
        uint64_t inside = running_parity(quotes) ^ inside_before;
        uint64_t closed = quotes & ~inside;
        uint64_t followers = bits_of(are_followers(bytes.low), are_followers(bytes.high));
        uint64_t trouble = where_is(bytes, '\\') | ((closed << 1 | closed_before) & ~followers);
        uint64_t before_trouble = (trouble & (0 - trouble)) - 1;
        uint64_t openers = where_is(bytes, opener);
        uint64_t brackets = (openers | where_is(bytes, closer_of(opener))) & ~inside;
        for (brackets &= before_trouble; brackets != 0; brackets &= brackets - 1) {
            int position = __builtin_ctzll(brackets);
            depth += (openers >> position & 1) != 0 ? 1 : -1;
            if (depth == 0 || depth > JSON_MAX_DEPTH) {
                return depth == 0 ? at + position + 1 : NULL;
            }
        }
        if (trouble != 0) {
            return NULL;
        }
        inside_before = 0 - (inside >> 63);
        closed_before = closed >> 63;
    }
    return NULL;
}

#endif

const char *json_skip_nested(const char *at, const char *end)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("pclmul") &&
        __builtin_cpu_supports("bmi")) {
        const char *after = skip_by_blocks(at, end);
        if (after != NULL) {
            return after;
        }
    }
#endif
    return json_skip_nested_portably(at, end);
}
