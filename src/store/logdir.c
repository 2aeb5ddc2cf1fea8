#include "store/logdir.h"

#include "base/text.h"
#include "store/rank_cycles.h"
#include "store/session_name.h"

#include <limits.h>
#include <stdlib.h>

#define PROFILE_FOLDER "plugins/profile"

typedef struct path_parts {
    span folder;
    span name;
} path_parts;

static path_parts split_path(span path)
{
    const char *slash = memrchr(path.data, '/', path.size);
    if (slash == NULL) {
        return (path_parts){SPAN(""), path};
    }
    size_t size = (size_t)(slash - path.data);
    return (path_parts){{path.data, size}, {slash + 1, path.size - size - 1}};
}

static bool is_profile_folder(span path)
{
    return span_is(path, PROFILE_FOLDER) || span_ends_with(path, "/" PROFILE_FOLDER);
}

static void file_release(logdir_file *file)
{
    free(file->path);
    free(file->host);
}

void logdir_capture_release(logdir_capture *capture)
{
    for (size_t i = 0; i < capture->files.count; i++) {
        file_release(&capture->files.items[i]);
    }
    free(capture->files.items);
    free(capture->run);
    free(capture->folder);
    *capture = (logdir_capture){0};
}

void logdir_listing_release(logdir_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        logdir_capture_release(&listing->items[i]);
    }
    free(listing->items);
    *listing = (logdir_listing){0};
}

bool logdir_capture_has_profile(const logdir_capture *capture)
{
    for (size_t i = 0; i < capture->files.count; i++) {
        if (file_kind_is_profile(capture->files.items[i].kind)) {
            return true;
        }
    }
    return false;
}

static stepscope_status add_file(logdir_capture *capture, span name, store_facts facts,
                                 stepscope_error *error)
{
    file_name_facts named = file_kind_of_name(name);
    logdir_file file = {.path = store_join(capture->folder, name),
                        .host = strndup(named.host.data, named.host.size),
                        .kind = named.kind,
                        .tool = named.tool,
                        .facts = facts};
    if (file.path == NULL || file.host == NULL ||
        !array_reserve(&capture->files, capture->files.count + 1)) {
        file_release(&file);
        return error_no_memory(error);
    }
    file.name = file.path + strlen(file.path) - name.size;
    capture->files.items[capture->files.count++] = file;
    capture->size += facts.size;
    capture->stamp = text_hash(capture->stamp ^ facts.stamp, name);
    capture->time_unix_ns = MAX_OF(capture->time_unix_ns, facts.modified_unix_ns);
    return STEPSCOPE_OK;
}

static stepscope_status is_wanted(const char *folder, span name, bool *wanted,
                                  stepscope_error *error)
{
    enum { SNIFFED_BYTES = 32768 };
    file_name_facts named = file_kind_of_name(name);
    *wanted = named.kind != KIND_UNKNOWN;
    if (!named.needs_sniffing) {
        return STEPSCOPE_OK;
    }
    buffer start = {0};
    char *path = store_join(folder, name);
    stepscope_status status = path == NULL ? error_no_memory(error)
                                           : store_read_start(path, SNIFFED_BYTES, &start, error);
    *wanted = status == STEPSCOPE_OK && file_kind_fits(named.kind, buffer_span(&start));
    buffer_release(&start);
    free(path);
    return status == STEPSCOPE_NOT_FOUND || status == STEPSCOPE_DENIED ? STEPSCOPE_OK : status;
}

/* Moves the capture into the listing. */
static stepscope_status keep(logdir_listing *out, logdir_capture *capture, stepscope_error *error)
{
    if (capture->run == NULL || !array_push(out, *capture)) {
        return error_no_memory(error);
    }
    *capture = (logdir_capture){0};
    return STEPSCOPE_OK;
}

/* Counts from 1. One worker's traces are neighbours, in order of time. */
static size_t cycle_of(const logdir_capture *all, size_t index, size_t cycle_before)
{
    const logdir_file *file = &all->files.items[index];
    bool follows = index > 0 && file->kind == KIND_PYTORCH_TRACE &&
                   file[-1].kind == KIND_PYTORCH_TRACE && strcmp(file[-1].host, file->host) == 0;
    return follows ? cycle_before + 1 : 1;
}

static bool is_chrome_trace(const logdir_file *file)
{
    return file->kind == KIND_PYTORCH_TRACE || file->kind == KIND_CHROME_TRACE;
}

/* Gives each file its cycle, and its rank as its host where the names mislead. */
static stepscope_status sort_out(logdir_capture *all, rank_trace *traces, stepscope_error *error)
{
    bool has_only_traces = true;
    for (size_t i = 0; i < all->files.count; i++) {
        traces[i] = (rank_trace){all->files.items[i].path, all->files.items[i].host};
        has_only_traces &= is_chrome_trace(&all->files.items[i]);
    }
    bool names_fit = true;
    bool by_rank = has_only_traces && rank_cycles_find(traces, all->files.count, &names_fit);
    for (size_t i = 0; i < all->files.count; i++) {
        logdir_file *file = &all->files.items[i];
        if (!by_rank) {
            traces[i].cycle = cycle_of(all, i, i == 0 ? 0 : traces[i - 1].cycle);
        } else if (!names_fit) {
            free(file->host);
            file->host = text_format("rank%lld", (long long)traces[i].rank);
        }
        if (file->host == NULL) {
            return error_no_memory(error);
        }
    }
    return STEPSCOPE_OK;
}

static stepscope_status keep_sorted(logdir_listing *out, logdir_capture *all,
                                    const rank_trace *traces, stepscope_error *error)
{
    size_t cycles = 1;
    for (size_t i = 0; i < all->files.count; i++) {
        cycles = MAX_OF(cycles, traces[i].cycle);
    }
    if (cycles == 1) {
        return keep(out, all, error);
    }
    size_t first = out->count;
    for (size_t cycle = 1; cycle <= cycles; cycle++) {
        logdir_capture part = {.run = text_format("%s@%zu", all->run, cycle),
                               .folder = strdup(all->folder)};
        stepscope_status status =
            part.folder == NULL ? error_no_memory(error) : keep(out, &part, error);
        logdir_capture_release(&part);
        TRY(status);
    }
    logdir_capture *parts = out->items + first;
    for (size_t i = 0; i < all->files.count; i++) {
        logdir_file *file = &all->files.items[i];
        logdir_capture *part = &parts[traces[i].cycle - 1];
        TRY(add_file(part, span_of(file->name), file->facts, error));
        logdir_file *added = &part->files.items[part->files.count - 1];
        free(added->host);
        added->host = file->host;
        file->host = NULL;
    }
    /* Copying a folder shuffles its files' times. */
    for (size_t i = 1; i < cycles; i++) {
        parts[i].time_unix_ns = MAX_OF(parts[i].time_unix_ns, parts[i - 1].time_unix_ns);
    }
    return STEPSCOPE_OK;
}

static stepscope_status keep_cycles(logdir_listing *out, logdir_capture *all,
                                    stepscope_error *error)
{
    rank_trace *traces = calloc(all->files.count + 1, sizeof *traces);
    if (traces == NULL) {
        return error_no_memory(error);
    }
    stepscope_status status = sort_out(all, traces, error);
    status = status == STEPSCOPE_OK ? keep_sorted(out, all, traces, error) : status;
    free(traces);
    return status;
}

static char *name_run(span relative, span session)
{
    if (relative.size == 0) {
        return session.size > 0 ? strndup(session.data, session.size) : strdup(".");
    }
    span parent = split_path(relative).folder;
    if (!is_profile_folder(parent)) {
        return strndup(relative.data, relative.size);
    }
    parent.size -= strlen(PROFILE_FOLDER);
    return text_format("%.*s%.*s", SPAN_PRINT(parent), SPAN_PRINT(session));
}

typedef struct logdir_scan {
    const char *logdir;
    const char *real_logdir; /* Shows the layout even where the logdir is given as ".". */
    logdir_listing *out;
    stepscope_error *error;
} logdir_scan;

/* `entries` are the files of the one folder `relative`. */
static stepscope_status scan_folder(const logdir_scan *scan, span relative,
                                    const store_entry *entries, size_t count)
{
    char *real = store_join(scan->real_logdir, relative);
    path_parts place = split_path(span_of(real));
    bool is_session = is_profile_folder(place.folder);
    logdir_capture capture = {.run = name_run(relative, is_session ? place.name : SPAN("")),
                              .folder = store_join(scan->logdir, relative),
                              .is_session = is_session};
    stepscope_status status = real == NULL || capture.run == NULL || capture.folder == NULL
                                  ? error_no_memory(scan->error)
                                  : STEPSCOPE_OK;
    for (size_t i = 0; i < count && status == STEPSCOPE_OK && !is_profile_folder(span_of(real));
         i++) {
        span name = split_path(span_of(entries[i].name)).name;
        bool wanted = false;
        status = is_wanted(capture.folder, name, &wanted, scan->error);
        if (status == STEPSCOPE_OK && wanted) {
            status = add_file(&capture, name, entries[i].facts, scan->error);
        }
    }
    if (status == STEPSCOPE_OK && is_session) {
        (void)session_name_time(place.name.data, &capture.time_unix_ns);
        status = keep(scan->out, &capture, scan->error);
    } else if (status == STEPSCOPE_OK && logdir_capture_has_profile(&capture)) {
        status = keep_cycles(scan->out, &capture, scan->error);
    }
    logdir_capture_release(&capture);
    free(real);
    return status;
}

static span folder_of(const store_entry *entry)
{
    return split_path(span_of(entry->name)).folder;
}

static int compare_by_folder(const void *left_entry, const void *right_entry)
{
    span left = folder_of(left_entry);
    span right = folder_of(right_entry);
    if (left.size != right.size) {
        return left.size < right.size ? -1 : 1;
    }
    return strcmp(((const store_entry *)left_entry)->name,
                  ((const store_entry *)right_entry)->name);
}

/* Adds the captures in `below`, a folder relative to the logdir. With any depth it is empty. */
static stepscope_status scan_logdir(const char *logdir, span below, store_scope scope,
                                    logdir_listing *out, stepscope_error *error)
{
    char real[PATH_MAX];
    bool has_real = !store_is_remote(logdir) && realpath(logdir, real) != NULL;
    logdir_scan scan = {logdir, has_real ? real : logdir, out, error};
    store_listing files = {0};
    char *folder = store_join(logdir, below);
    stepscope_status status =
        folder == NULL ? error_no_memory(error) : store_list(folder, scope, &files, error);
    if (files.count > 1) {
        qsort(files.items, files.count, sizeof *files.items, compare_by_folder);
    }
    for (size_t first = 0, end = 0; first < files.count && status == STEPSCOPE_OK; first = end) {
        span relative = folder_of(&files.items[first]);
        while (end < files.count && span_equal(folder_of(&files.items[end]), relative)) {
            end++;
        }
        status = scan_folder(&scan, scope.any_depth ? relative : below, files.items + first,
                             end - first);
    }
    store_listing_release(&files);
    free(folder);
    return status;
}

static int compare_newest_first(const void *left_capture, const void *right_capture)
{
    const logdir_capture *left = left_capture;
    const logdir_capture *right = right_capture;
    if (left->time_unix_ns != right->time_unix_ns) {
        return left->time_unix_ns > right->time_unix_ns ? -1 : 1;
    }
    return strverscmp(right->run, left->run);
}

stepscope_status logdir_list(const char *logdir, logdir_links links, logdir_listing *out,
                             stepscope_error *error)
{
    *out = (logdir_listing){0};
    store_scope scope = {true, links == LOGDIR_STAY_INSIDE ? logdir : NULL};
    TRY(scan_logdir(logdir, SPAN(""), scope, out, error));
    if (out->count > 1) {
        qsort(out->items, out->count, sizeof *out->items, compare_newest_first);
    }
    return STEPSCOPE_OK;
}

static void move_capture(logdir_capture *from, logdir_capture *out)
{
    *out = *from;
    *from = (logdir_capture){0};
}

static stepscope_status resolve_file(const char *path, store_facts facts, logdir_capture *out,
                                     stepscope_error *error)
{
    span name = split_path(span_of(path)).name;
    logdir_capture capture = {.run = strdup(name.data),
                              .folder = strndup(path, (size_t)(name.data - path)),
                              .is_one_file = true};
    stepscope_status status = capture.run == NULL || capture.folder == NULL
                                  ? error_no_memory(error)
                                  : add_file(&capture, name, facts, error);
    if (status == STEPSCOPE_OK) {
        move_capture(&capture, out);
    }
    logdir_capture_release(&capture);
    return status;
}

stepscope_status logdir_resolve(const char *path, logdir_capture *out, size_t *choices,
                                stepscope_error *error)
{
    *out = (logdir_capture){0};
    store_facts facts = {0};
    TRY(store_stat(path, &facts, error));
    logdir_listing all = {0};
    stepscope_status status = facts.is_folder ? logdir_list(path, LOGDIR_FOLLOW_LINKS, &all, error)
                                              : resolve_file(path, facts, out, error);
    size_t found = facts.is_folder ? 0 : 1;
    for (size_t i = 0; i < all.count && status == STEPSCOPE_OK; i++) {
        if (logdir_capture_has_profile(&all.items[i]) && found++ == 0) {
            move_capture(&all.items[i], out);
        }
    }
    logdir_listing_release(&all);
    if (choices != NULL) {
        *choices = found;
    }
    if (status == STEPSCOPE_OK && found == 0) {
        return error_set(error, STEPSCOPE_NOT_FOUND,
                         "%s: no profile in or below it (looked for *.xplane.pb, trace JSON, "
                         "the Profile plugin's older files, and what `nsys export --type sqlite` "
                         "makes of a .nsys-rep)",
                         path);
    }
    return status;
}

/* No folder that is listed starts with a dot, so that rule also refuses "..". */
static bool is_safe_run_name(span run)
{
    int64_t cycle = 0;
    if (span_is(run, ".") ||
        (span_starts_with(run, ".@") && text_to_int((span){run.data + 2, run.size - 2}, &cycle))) {
        return true;
    }
    bool safe = run.size > 0;
    while (safe && run.size > 0) {
        span part = span_take_until(&run, '/');
        safe = part.size > 0 && part.data[0] != '.';
    }
    return safe;
}

/* Takes the capture called `run` from the one folder `below`, if it is there. */
static stepscope_status find_run(const char *logdir, span below, span run, logdir_capture *out,
                                 stepscope_error *error)
{
    logdir_listing found = {0};
    stepscope_status status = scan_logdir(logdir, span_is(below, ".") ? SPAN("") : below,
                                          (store_scope){.boundary = logdir}, &found, error);
    for (size_t i = 0; i < found.count && status == STEPSCOPE_OK && out->run == NULL; i++) {
        if (span_is(run, found.items[i].run)) {
            move_capture(&found.items[i], out);
        }
    }
    logdir_listing_release(&found);
    return status == STEPSCOPE_NOT_FOUND ? STEPSCOPE_OK : status;
}

stepscope_status logdir_open_run(const char *logdir, const char *run, logdir_capture *out,
                                 stepscope_error *error)
{
    *out = (logdir_capture){0};
    span name = span_of(run);
    while (name.size > 1 && span_ends_with(name, "/")) {
        name.size--;
    }
    if (!is_safe_run_name(name)) {
        return error_set(error, STEPSCOPE_BAD_ARGUMENT, "'%s' is not a run's name", run);
    }
    path_parts parts = split_path(name);
    char *session = text_format("%.*s%s" PROFILE_FOLDER "/%.*s", SPAN_PRINT(parts.folder),
                                parts.folder.size > 0 ? "/" : "", SPAN_PRINT(parts.name));
    const char *cycle = memrchr(name.data, '@', name.size);
    span folders[] = {span_is(name, ".") ? name : span_of(session), name,
                      (span){name.data, cycle == NULL ? 0 : (size_t)(cycle - name.data)}};
    stepscope_status status = session == NULL ? error_no_memory(error) : STEPSCOPE_OK;
    for (size_t i = 0; i < ARRAY_COUNT(folders) && status == STEPSCOPE_OK && out->run == NULL;
         i++) {
        status = find_run(logdir, folders[i], name, out, error);
    }
    free(session);
    if (status == STEPSCOPE_OK && out->run == NULL) {
        return error_set(error, STEPSCOPE_NOT_FOUND, "there is no run '%s'", run);
    }
    return status;
}
