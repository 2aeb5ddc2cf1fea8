#include "loader/cache.h"

#include "base/clock.h"
#include "base/setting.h"
#include "base/text.h"
#include "loader/layouts.h"
#include "store/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_CACHE_BYTES (8192 * MIB)

cache_key cache_key_start(void)
{
    cache_key key = {{TEXT_HASH_SEED, 0}};
    struct stat program = {0};
    (void)stat("/proc/self/exe", &program);
    int64_t build[] = {program.st_size, program.st_mtim.tv_sec, program.st_mtim.tv_nsec};
    cache_key_add(&key, SPAN(STEPSCOPE_VERSION));
    cache_key_add(&key, (span){(const char *)build, sizeof build});
    return key;
}

void cache_key_add(cache_key *key, span text)
{
    key->hash[0] = text_hash(key->hash[0], text);
    key->hash[1] = text_hash(key->hash[1], text);
}

/* NULL if there is no cache. */
static const char *path_of(cache_key key, const char *suffix, buffer *path)
{
    if (file_cache_folder("index", path, NULL) != STEPSCOPE_OK) {
        return NULL;
    }
    buffer_printf(path, "/%016" PRIx64 "%016" PRIx64 "%s", key.hash[0], key.hash[1], suffix);
    const char *text = buffer_text(path);
    return path->failed ? NULL : text;
}

static bool open_entry(cache_key key, const char *suffix, mapped_file *out)
{
    buffer room = {0};
    const char *path = path_of(key, suffix, &room);
    bool found =
        path != NULL && mapped_file_open_watched(out, path, FILE_OF_CACHE, NULL) == STEPSCOPE_OK;
    if (found) {
        /* Only the time of access, since other readers tell a change by that of modification. */
        const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
        (void)utimensat(AT_FDCWD, path, times, 0);
    }
    buffer_release(&room);
    return found;
}

bool cache_load_summary(cache_key key, host_summary *out)
{
    mapped_file entry = {0};
    if (!open_entry(key, ".summary", &entry)) {
        return false;
    }
    section_file file = section_file_read_from(entry.bytes, SUMMARY_LABEL);
    section_summary(&file, out);
    bool found =
        section_file_close(&file, NULL) == STEPSCOPE_OK && !mapped_file_has_changed(&entry);
    if (!found) {
        host_summary_release(out);
    }
    mapped_file_release(&entry);
    return found;
}

bool cache_has_trace(cache_key key)
{
    buffer room = {0};
    const char *path = path_of(key, ".index", &room);
    bool found = path != NULL && access(path, R_OK) == 0;
    buffer_release(&room);
    return found;
}

bool cache_load_trace(cache_key key, host_trace *trace)
{
    if (!open_entry(key, ".index", &trace->index)) {
        return false;
    }
    section_file file = section_file_read_from(trace->index.bytes, INDEX_LABEL);
    section_trace(&file, trace);
    bool found =
        section_file_close(&file, NULL) == STEPSCOPE_OK && !mapped_file_has_changed(&trace->index);
    bool holds_a_source = false;
    for (size_t i = 0; i < trace->sources.count; i++) {
        const source *one = &trace->sources.items[i];
        holds_a_source |= one->bytes.data != one->file.bytes.data;
    }
    if (holds_a_source) {
        source_rest(&(source){.bytes = trace->index.bytes, .file = trace->index},
                    trace->index.bytes);
    } else {
        mapped_file_release(&trace->index);
    }
    return found;
}

static void save(cache_key key, host_summary *summary, host_trace *trace)
{
    buffer room = {0};
    pending_file entry = {0};
    const char *path = path_of(key, summary != NULL ? ".summary" : ".index", &room);
    if (path != NULL && pending_file_open(&entry, path, NULL) == STEPSCOPE_OK) {
        section_file file =
            section_file_write_to(entry.descriptor, summary != NULL ? SUMMARY_LABEL : INDEX_LABEL);
        if (summary != NULL) {
            section_summary(&file, summary);
        } else {
            section_trace(&file, trace);
        }
        /* No wait for the disk: after a crash the checksum turns a torn entry into a miss. */
        if (section_file_close(&file, NULL) == STEPSCOPE_OK) {
            (void)rename(entry.temporary_path, path);
        }
    }
    pending_file_release(&entry);
    buffer_release(&room);
}

void cache_save_summary(cache_key key, host_summary *summary)
{
    save(key, summary, NULL);
}

void cache_save_trace(cache_key key, host_trace *trace)
{
    save(key, NULL, trace);
}

typedef struct cache_entry {
    char *path;
    struct timespec used;
    int64_t size;
} cache_entry;

typedef ARRAY_OF(cache_entry) cache_entries;

static int newest_first(const void *left, const void *right)
{
    struct timespec a = ((const cache_entry *)left)->used;
    struct timespec b = ((const cache_entry *)right)->used;
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec) - (a.tv_sec > b.tv_sec)
                                : (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

/* A download is a folder. */
static int64_t size_of(const char *path, const struct stat *facts)
{
    store_listing files = {0};
    int64_t size = facts->st_blocks * 512;
    if (S_ISDIR(facts->st_mode)) {
        (void)store_list(path, (store_scope){.any_depth = true}, &files, NULL);
    }
    for (size_t i = 0; i < files.count; i++) {
        size += (int64_t)files.items[i].facts.size;
    }
    store_listing_release(&files);
    return size;
}

/* Listing a folder sets its time of access. */
static struct timespec time_of_use(const struct stat *facts)
{
    return S_ISDIR(facts->st_mode) ? facts->st_mtim : facts->st_atim;
}

/* Hidden files count too: they are what a killed writer left. */
static void add_entries(const char *folder_name, cache_entries *out)
{
    buffer path = {0};
    DIR *folder = file_cache_folder(folder_name, &path, NULL) == STEPSCOPE_OK
                      ? opendir(buffer_text(&path))
                      : NULL;
    for (const struct dirent *found; folder != NULL && (found = readdir(folder)) != NULL;) {
        span name = span_of(found->d_name);
        char *entry = store_join(buffer_text(&path), name);
        struct stat facts;
        if (entry == NULL || span_is(name, ".") || span_is(name, "..") ||
            lstat(entry, &facts) != 0 ||
            !array_push(out, (cache_entry){entry, time_of_use(&facts), size_of(entry, &facts)})) {
            free(entry);
        }
    }
    if (folder != NULL) {
        closedir(folder);
    }
    buffer_release(&path);
}

static void trim(void)
{
    cache_entries entries = {0};
    add_entries("index", &entries);
    add_entries("objects", &entries);
    if (entries.count > 1) {
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
    }
    int64_t room_left = (int64_t)setting_megabytes("STEPSCOPE_CACHE_MB", DEFAULT_CACHE_BYTES);
    for (size_t i = 0; i < entries.count; i++) {
        room_left -= entries.items[i].size;
        if (room_left < 0) {
            (void)file_remove_tree(entries.items[i].path, NULL);
        }
        free(entries.items[i].path);
    }
    free(entries.items);
}

/* A trim looks at every entry, so a program that opens many captures gives it a tenth of its time.
 */
void cache_trim(void)
{
    static _Atomic int64_t not_before_ns;
    int64_t start_ns = clock_monotonic_ns();
    if (start_ns >= not_before_ns) {
        trim();
        not_before_ns = start_ns + 10 * (clock_monotonic_ns() - start_ns);
    }
}
