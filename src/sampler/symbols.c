#include "sampler/symbols.h"

#include "base/array.h"

#include <elf.h>
#include <string.h>

enum { MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 256, MAX_CHAIN = 1024, MAX_NAME_BYTES = 64 };

static bool read_dynamic(symbol_table *out, remote_process *from, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t count = MIN_OF(segment->p_memsz / sizeof *entries, MAX_DYNAMIC_ENTRIES);
    if (!remote_read(from, out->bias + segment->p_vaddr, entries, count * sizeof *entries)) {
        return false;
    }
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        /* glibc adds the bias in place, and musl does not. */
        uint64_t address = entries[i].d_un.d_ptr;
        address += address < out->bias ? out->bias : 0;
        out->symbols = entries[i].d_tag == DT_SYMTAB ? address : out->symbols;
        out->names = entries[i].d_tag == DT_STRTAB ? address : out->names;
        out->hashes = entries[i].d_tag == DT_GNU_HASH ? address : out->hashes;
    }
    return out->symbols != 0 && out->names != 0 && out->hashes != 0;
}

bool symbol_table_open(symbol_table *out, remote_process *from, uint64_t base)
{
    *out = (symbol_table){0};
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!remote_read(from, base, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MAX_SEGMENTS ||
        !remote_read(from, base + header.e_phoff, segments, header.e_phnum * sizeof *segments)) {
        return false;
    }
    const Elf64_Phdr *dynamic = NULL;
    for (const Elf64_Phdr *each = segments; each < segments + header.e_phnum; each++) {
        out->bias =
            each->p_type == PT_LOAD && each->p_offset == 0 ? base - each->p_vaddr : out->bias;
        dynamic = each->p_type == PT_DYNAMIC ? each : dynamic;
    }
    return dynamic != NULL && read_dynamic(out, from, dynamic);
}

static uint64_t address_if_named(const symbol_table *table, remote_process *from, uint64_t index,
                                 const char *name)
{
    Elf64_Sym symbol;
    char found[MAX_NAME_BYTES];
    size_t size = MIN_OF(strlen(name) + 1, sizeof found);
    bool matches =
        remote_read(from, table->symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
        symbol.st_shndx != SHN_UNDEF &&
        remote_read(from, table->names + symbol.st_name, found, size) &&
        memcmp(found, name, size) == 0;
    return matches ? table->bias + symbol.st_value : 0;
}

/* By GNU's hash table: a filter, then buckets, then a hash for each symbol from the first that has
 * one. The lowest bit of a hash ends its bucket. */
uint64_t symbol_address(const symbol_table *table, remote_process *from, const char *name)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } header;
    if (!remote_read(from, table->hashes, &header, sizeof header) || header.bucket_count == 0) {
        return 0;
    }
    uint32_t hash = 5381;
    for (const char *at = name; *at != '\0'; at++) {
        hash = hash * 33 + (unsigned char)*at;
    }
    uint64_t buckets = table->hashes + sizeof header + header.filter_words * UINT64_C(8);
    uint64_t chains = buckets + header.bucket_count * UINT64_C(4);
    uint32_t first = 0;
    if (!remote_read(from, buckets + hash % header.bucket_count * UINT64_C(4), &first, 4) ||
        first < header.first_symbol) {
        return 0;
    }
    uint32_t other = 0;
    uint64_t address = 0;
    for (uint64_t index = first;
         address == 0 && (other & 1) == 0 && index < (uint64_t)first + MAX_CHAIN &&
         remote_read(from, chains + (index - header.first_symbol) * 4, &other, 4);
         index++) {
        address = (other | 1) == (hash | 1) ? address_if_named(table, from, index, name) : 0;
    }
    return address;
}
