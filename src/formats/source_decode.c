#include "formats/source_decode.h"

#include "base/setting.h"
#include "wire/gzip.h"
#include "wire/json_reader.h"

#include <inttypes.h>

enum { INFLATE_PIECE = 4 * MIB, MAX_GZIP_LAYERS = 2 };

typedef ARRAY_OF(char) byte_column;

/* Traces shrink 10 to 50 times, and deflate's limit is 1032. A file that is out to fill the disk
 * is stopped early, and a real one of any size is not. */
static uint64_t inflation_limit(size_t compressed_size)
{
    return setting_megabytes("STEPSCOPE_MAX_INFLATED_MB",
                             MAX_OF(1024 * MIB, (uint64_t)compressed_size * 250));
}

static void replace_bytes(source *file, byte_column *bytes)
{
    mapped_file_release(&file->file);
    storage_free(file->storage);
    file->storage = bytes->items;
    file->bytes = (span){bytes->count == 0 ? "" : bytes->items, bytes->count};
}

static stepscope_status inflate_source(source *file, uint64_t limit, load_progress *progress,
                                       stepscope_error *damage, stepscope_error *error)
{
    gzip_reader *in = gzip_reader_new(file->bytes);
    byte_column out = {0};
    stepscope_status status = in == NULL ? error_no_memory(error) : STEPSCOPE_OK;
    for (size_t size = 0, room = 0; status == STEPSCOPE_OK && size == room;) {
        size_t offset = gzip_offset(in);
        room = MIN_OF(file->bytes.size * 16, INFLATE_PIECE);
        if (out.count > limit) {
            status = error_set(error, STEPSCOPE_TOO_LARGE,
                               "inflates to more than %" PRIu64
                               " MB; if that is right, raise STEPSCOPE_MAX_INFLATED_MB",
                               limit / MIB);
        } else if (!column_reserve(&out, out.count + room)) {
            status = error_no_memory(error);
        } else {
            status = gzip_read(in, out.items + out.count, room, &size, error);
            out.count += size;
            if (progress != NULL) {
                progress->total_bytes += size;
            }
            load_progress_add(progress, gzip_offset(in) - offset);
        }
    }
    gzip_reader_free(in);
    if (status == STEPSCOPE_BAD_DATA && out.count > 0) {
        *damage = *error;
        status = STEPSCOPE_OK;
    }
    replace_bytes(file, &out);
    return status;
}

static uint32_t code_unit(span bytes, size_t at)
{
    const unsigned char *pair = (const unsigned char *)bytes.data + at;
    bool little_endian = bytes.data[0] == '\xff';
    return (uint32_t)pair[little_endian] << 8 | pair[!little_endian];
}

/* PowerShell's ">" writes UTF-16. */
static stepscope_status convert_utf16(source *file, stepscope_error *error)
{
    span bytes = file->bytes;
    byte_column out = {0};
    buffer letter = {0};
    bool done = true;
    for (size_t at = 2; at + 1 < bytes.size && done; at += 2) {
        uint32_t code = code_unit(bytes, at);
        if (code >> 10 == 0x36 && at + 3 < bytes.size && code_unit(bytes, at + 2) >> 10 == 0x37) {
            at += 2;
            code = 0x10000 + ((code & 0x3ff) << 10) + (code_unit(bytes, at) & 0x3ff);
        }
        letter.size = 0;
        json_append_code_point(&letter, code);
        for (size_t i = 0; i < letter.size && done; i++) {
            done = column_push(&out, letter.data[i]);
        }
        done &= !letter.failed;
    }
    buffer_release(&letter);
    replace_bytes(file, &out);
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

span text_without_mark(span bytes)
{
    return span_starts_with(bytes, "\xef\xbb\xbf") ? (span){bytes.data + 3, bytes.size - 3} : bytes;
}

static stepscope_status refuse_other_files(span bytes, stepscope_error *error)
{
    static const struct {
        const char *start;
        const char *meaning;
    } OTHERS[] = {
        {"version https://git-lfs", "is a Git LFS pointer, not the profile; run `git lfs pull`"},
        {"/annex/objects/", "is a git-annex pointer, not the profile; run `git annex get`"},
        {"<!DOCTYPE", "is a web page, not a profile; was it saved from a link?"},
        {"<!doctype", "is a web page, not a profile; was it saved from a link?"},
        {"<html", "is a web page, not a profile; was it saved from a link?"},
        {"<?xml", "is XML, not a profile; it may be a download's error message"},
        {"PK\x03\x04", "is a zip archive; unpack it first"},
        {"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it first"},
        {"\xfd\x37zXZ", "is compressed with xz; unpack it first"},
        {"BZh", "is compressed with bzip2; unpack it first"},
        {"\x83\xaf\x70\xd1",
         "is a Riegeli file, which is not supported; save the capture as XSpace"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(OTHERS); i++) {
        if (span_starts_with(text_without_mark(bytes), OTHERS[i].start)) {
            return error_set(error, STEPSCOPE_BAD_DATA, "the file %s", OTHERS[i].meaning);
        }
    }
    return STEPSCOPE_OK;
}

stepscope_status source_decode(source *file, load_progress *progress, stepscope_error *damage,
                               stepscope_error *error)
{
    uint64_t limit = inflation_limit(file->bytes.size);
    damage->status = STEPSCOPE_OK;
    for (int layer = 0; layer < MAX_GZIP_LAYERS && gzip_has_magic(file->bytes); layer++) {
        TRY(inflate_source(file, limit, progress, damage, error));
    }
    if (span_starts_with(file->bytes, "\xff\xfe") || span_starts_with(file->bytes, "\xfe\xff")) {
        TRY(convert_utf16(file, error));
    }
    return refuse_other_files(file->bytes, error);
}
