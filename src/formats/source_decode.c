#include "formats/source_decode.h"

#include "formats/other_files.h"
#include "wire/json_reader.h"

#include <ctype.h>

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
    ARRAY_OF(char) out = {0};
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
    const source_format *format = file->format;
    bool has_changed = mapped_file_has_changed(&file->file);
    source_release(file);
    *file = (source){format, {out.count == 0 ? "" : out.items, out.count}, .storage = out.items};
    if (has_changed) {
        return error_set(error, STEPSCOPE_IO_ERROR, FILE_CHANGED_MESSAGE);
    }
    return done ? STEPSCOPE_OK : error_no_memory(error);
}

span text_without_mark(span bytes)
{
    return span_starts_with(bytes, "\xef\xbb\xbf") ? (span){bytes.data + 3, bytes.size - 3} : bytes;
}

/* "[rank0]: ..." or "[W1225 ...] ...", which no array of events starts like. */
static bool is_log_line(span line)
{
    return line.size > 1 && line.data[0] == '[' && isalpha((unsigned char)line.data[1]) &&
           (span_contains(line, "] ") || span_contains(line, "]:"));
}

static bool is_plain_text(span line)
{
    for (size_t i = 0; i < line.size; i++) {
        char byte = line.data[i];
        if ((unsigned char)byte < ' ' && byte != '\t' && byte != '\r' && byte != '\x1b') {
            return false;
        }
    }
    return true;
}

/* How many lines of plain text come before one that starts JSON, or 0. */
static size_t lines_before_json(span bytes)
{
    enum { SEARCHED_BYTES = 1 << 16 };
    span rest = {bytes.data, MIN_OF(bytes.size, SEARCHED_BYTES)};
    bool has_text = false;
    for (size_t lines = 0; rest.size > 0; lines++) {
        span line = span_take_until(&rest, '\n');
        json_reader in = json_reader_of(line);
        bool is_blank = json_peek(&in) == '\0';
        bool is_list = json_take(&in, '[');
        if (!is_blank && (json_peek(&in) == '{' || (is_list && !is_log_line(line)))) {
            return has_text ? lines : 0;
        }
        if (!is_plain_text(line)) {
            return 0;
        }
        has_text |= !is_blank;
    }
    return 0;
}

static stepscope_status refuse_other_files(span bytes, stepscope_error *error)
{
    const char *meaning = other_file_meaning(text_without_mark(bytes));
    if (meaning != NULL) {
        return error_set(error, STEPSCOPE_BAD_DATA, "the file %s", meaning);
    }
    size_t lines = lines_before_json(text_without_mark(bytes));
    if (lines > 0) {
        return error_set(error, STEPSCOPE_BAD_DATA,
                         "the file has %zu %s of text before its JSON, such as a comment or a log; "
                         "remove %s with `tail -n +%zu`",
                         lines, lines == 1 ? "line" : "lines", lines == 1 ? "it" : "them",
                         lines + 1);
    }
    return STEPSCOPE_OK;
}

void source_decode_begin(source *file, load_progress *progress, inflation *rest)
{
    inflation_begin(rest, file, inflation_limit(file->bytes.size), progress);
}

stepscope_status source_decode_end(source *file, inflation *rest, stepscope_error *damage,
                                   stepscope_error *error)
{
    damage->status = STEPSCOPE_OK;
    TRY(inflation_end(rest, damage, error));
    /* A server may have compressed the compressed file. */
    inflation_begin(rest, file, rest->limit, rest->progress);
    TRY(inflation_end(rest, damage, error));
    if (span_starts_with(file->bytes, "\xff\xfe") || span_starts_with(file->bytes, "\xfe\xff")) {
        TRY(convert_utf16(file, error));
    }
    return refuse_other_files(file->bytes, error);
}
