#include "formats/other_files.h"

#include "base/array.h"
#include "wire/proto_reader.h"

static const struct {
    const char *start;
    const char *meaning;
} STARTS[] = {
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
    {"\x83\xaf\x70\xd1", "is a Riegeli file, which is not supported; save the capture as XSpace"},
    {"NVIDIA Tegra Profiler Report",
     "is a report of Nsight Systems; convert it with `nsys export --type sqlite FILE`"},
};

static bool is_tar(span bytes)
{
    enum { MAGIC_AT = 257, HEADER_BYTES = 512 };
    return bytes.size >= HEADER_BYTES && (memcmp(bytes.data + MAGIC_AT, "ustar\0", 6) == 0 ||
                                          memcmp(bytes.data + MAGIC_AT, "ustar  \0", 8) == 0);
}

static bool is_pickle(span bytes)
{
    return bytes.size > 2 && bytes.data[0] == '\x80' && bytes.data[1] >= 2 && bytes.data[1] <= 5;
}

/* A time, a sequence's id or a writer's uid: numbers that no plane of an XSpace has. */
static bool is_perfetto_packet(proto_reader in)
{
    bool found = false;
    for (proto_field field; proto_next(&in, &field);) {
        found |= field.type == PROTO_VARINT &&
                 (field.number == 3 || field.number == 8 || field.number == 10);
    }
    return found && in.fault == PROTO_SOUND;
}

/* Like an XSpace, it is a list of messages in field 1. */
static bool is_perfetto(span bytes)
{
    enum { PACKETS = 64, PACKET_BYTES = 1 << 16 };
    proto_reader in = proto_reader_of(bytes);
    proto_field field;
    for (int i = 0; i < PACKETS && proto_next(&in, &field) && field.number == 1; i++) {
        if (field.type == PROTO_BYTES && field.bytes.size < PACKET_BYTES &&
            is_perfetto_packet(proto_enter(&in, &field))) {
            return true;
        }
    }
    return false;
}

const char *other_file_meaning(span bytes)
{
    for (size_t i = 0; i < ARRAY_COUNT(STARTS); i++) {
        if (span_starts_with(bytes, STARTS[i].start)) {
            return STARTS[i].meaning;
        }
    }
    if (is_tar(bytes)) {
        return "is a tar archive; unpack it with `tar xf FILE`";
    }
    if (is_pickle(bytes)) {
        return span_contains((span){bytes.data, MIN_OF(bytes.size, 4096)}, "segments")
                   ? "is a PyTorch memory snapshot, which has no timeline of ops; view it with "
                     "`python -m torch.cuda._memory_viz trace_plot FILE -o memory.html`"
                   : "is a Python pickle, not a profile";
    }
    return is_perfetto(bytes) ? "is a trace in Perfetto's protobuf; convert it with Perfetto's "
                                "`traceconv json FILE trace.json`"
                              : NULL;
}
