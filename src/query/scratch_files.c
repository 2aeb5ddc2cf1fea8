#include "query/scratch_files.h"

#include "base/array.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 << 10 };

typedef struct scratch_file {
    sqlite3_file base;
    ARRAY_OF(uint8_t *) blocks; /* From SQLite, so that they count toward its limit. */
    sqlite3_int64 size;
} scratch_file;

static int file_truncate(sqlite3_file *base, sqlite3_int64 size)
{
    scratch_file *file = (scratch_file *)base;
    file->size = MIN_OF(file->size, size);
    return SQLITE_OK;
}

static int file_close(sqlite3_file *base)
{
    scratch_file *file = (scratch_file *)base;
    for (size_t i = 0; i < file->blocks.count; i++) {
        sqlite3_free(file->blocks.items[i]);
    }
    free((void *)file->blocks.items);
    return SQLITE_OK;
}

/* The place of byte `at`, and in `size` how many follow it in its block, up to `end`. */
static uint8_t *piece_at(const scratch_file *file, sqlite3_int64 at, sqlite3_int64 end,
                         size_t *size)
{
    *size = (size_t)MIN_OF(end - at, BLOCK_BYTES - at % BLOCK_BYTES);
    return file->blocks.items[at / BLOCK_BYTES] + at % BLOCK_BYTES;
}

static int file_read(sqlite3_file *base, void *out, int wanted, sqlite3_int64 start)
{
    const scratch_file *file = (scratch_file *)base;
    sqlite3_int64 end = MIN_OF(start + wanted, file->size);
    size_t done = 0;
    for (size_t size = 0; start + (sqlite3_int64)done < end; done += size) {
        const uint8_t *piece = piece_at(file, start + (sqlite3_int64)done, end, &size);
        memcpy((uint8_t *)out + done, piece, size);
    }
    memset((uint8_t *)out + done, 0, (size_t)wanted - done);
    return done == (size_t)wanted ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int file_write(sqlite3_file *base, const void *data, int given, sqlite3_int64 start)
{
    scratch_file *file = (scratch_file *)base;
    sqlite3_int64 end = start + given;
    while ((sqlite3_int64)file->blocks.count * BLOCK_BYTES < end) {
        uint8_t *block = sqlite3_malloc(BLOCK_BYTES);
        if (block == NULL || !array_push(&file->blocks, block)) {
            sqlite3_free(block);
            return SQLITE_IOERR_NOMEM;
        }
    }
    size_t size = 0;
    /* A gap before the data reads as zeros. */
    for (; file->size < start; file->size += (sqlite3_int64)size) {
        uint8_t *piece = piece_at(file, file->size, start, &size);
        memset(piece, 0, size);
    }
    for (sqlite3_int64 at = start; at < end; at += (sqlite3_int64)size) {
        uint8_t *piece = piece_at(file, at, end, &size);
        memcpy(piece, (const uint8_t *)data + (at - start), size);
    }
    file->size = MAX_OF(file->size, end);
    return SQLITE_OK;
}

static int file_size(sqlite3_file *base, sqlite3_int64 *out)
{
    *out = ((scratch_file *)base)->size;
    return SQLITE_OK;
}

/* Syncing and locking, which a private file in memory does not need. */
static int file_ignore(sqlite3_file *base, int how)
{
    (void)base;
    (void)how;
    return SQLITE_OK;
}

static int file_is_reserved(sqlite3_file *base, int *out)
{
    (void)base;
    *out = 0;
    return SQLITE_OK;
}

static int file_control(sqlite3_file *base, int operation, void *argument)
{
    (void)base;
    (void)operation;
    (void)argument;
    return SQLITE_NOTFOUND;
}

static int file_traits(sqlite3_file *base)
{
    (void)base;
    return 0;
}

static int file_open(sqlite3_vfs *system, const char *name, sqlite3_file *base, int flags,
                     int *granted)
{
    static const sqlite3_io_methods METHODS = {
        .iVersion = 1,
        .xClose = file_close,
        .xRead = file_read,
        .xWrite = file_write,
        .xTruncate = file_truncate,
        .xSync = file_ignore,
        .xFileSize = file_size,
        .xLock = file_ignore,
        .xUnlock = file_ignore,
        .xCheckReservedLock = file_is_reserved,
        .xFileControl = file_control,
        .xDeviceCharacteristics = file_traits,
    };
    (void)system;
    *(scratch_file *)base = (scratch_file){{name == NULL ? &METHODS : NULL}};
    if (granted != NULL) {
        *granted = flags;
    }
    return name == NULL ? SQLITE_OK : SQLITE_CANTOPEN;
}

/* The clock and the random numbers stay those of the usual one. */
static void add_system(void)
{
    static sqlite3_vfs system;
    const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    if (usual != NULL) {
        system = *usual;
        system.zName = "scratch";
        system.szOsFile = sizeof(scratch_file);
        system.xOpen = file_open;
        (void)sqlite3_vfs_register(&system, false);
    }
}

const char *scratch_files_name(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_system);
    return "scratch";
}
