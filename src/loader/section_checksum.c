#include "loader/section_checksum.h"

enum { LANES = 4 };

static uint64_t mix(uint64_t left, uint64_t right)
{
    unsigned __int128 product = (unsigned __int128)(left ^ UINT64_C(0x9e3779b97f4a7c15)) *
                                (right ^ UINT64_C(0xd1b54a32d192ed03));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static uint64_t mix_tail(span text)
{
    uint64_t hash = text.size;
    uint64_t word = 0;
    if (text.size < sizeof word) {
        for (size_t i = 0; i < text.size; i++) {
            word = word << 8 | (unsigned char)text.data[i];
        }
        return mix(hash, word);
    }
    for (size_t at = 0; at + sizeof word < text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        hash = mix(hash, word);
    }
    memcpy(&word, text.data + text.size - sizeof word, sizeof word);
    return mix(hash, word);
}

uint64_t section_checksum(uint64_t before, span bytes)
{
    uint64_t lanes[LANES] = {before, before + 1, before + 2, before + 3};
    size_t at = 0;
    for (uint64_t words[LANES]; bytes.size - at >= sizeof words; at += sizeof words) {
        memcpy(words, bytes.data + at, sizeof words);
        for (size_t i = 0; i < LANES; i++) {
            lanes[i] = mix(lanes[i] ^ words[i], 0);
        }
    }
    uint64_t sum = mix(mix_tail((span){bytes.data + at, bytes.size - at}), bytes.size);
    for (size_t i = 0; i < LANES; i++) {
        sum = mix(sum ^ lanes[i], 0);
    }
    return sum;
}
