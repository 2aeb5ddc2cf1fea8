#include "agent/job/retention.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/result.h"
#include "store/logdir.h"

#include <stdlib.h>

enum { MAX_MANIFEST_BYTES = 64 << 20 };

static trigger_kind trigger_of(const logdir_capture *capture)
{
    bool is_at_the_top = capture->is_session && strchr(capture->run, '/') == NULL;
    char *path = is_at_the_top ? text_format("%s/" CAPTURE_MANIFEST_NAME, capture->folder) : NULL;
    buffer text = {0};
    bool is_read = path != NULL && file_read(path, MAX_MANIFEST_BYTES, &text, NULL) == STEPSCOPE_OK;
    json_t *manifest = is_read ? json_from_span(buffer_span(&text)) : NULL;
    buffer_release(&text);
    const char *name = json_member_text(json_object_get(manifest, "trigger"), "kind");
    trigger_kind kind = trigger_kind_named(span_of(name));
    json_decref(manifest);
    free(path);
    return kind == TRIGGER_KIND_COUNT ? TRIGGER_REQUEST : kind;
}

void retention_enforce(const char *logdir, uint64_t bytes, const char *newest_session)
{
    logdir_listing listing = {0};
    trigger_kind *kinds = NULL;
    if (!store_is_remote(logdir) &&
        logdir_list(logdir, LOGDIR_STAY_INSIDE, &listing, NULL) == STEPSCOPE_OK) {
        kinds = calloc(listing.count + 1, sizeof *kinds);
    }
    uint64_t used = 0;
    for (size_t i = 0; kinds != NULL && i < listing.count; i++) {
        kinds[i] = trigger_of(&listing.items[i]);
        used += kinds[i] == TRIGGER_REQUEST ? 0 : listing.items[i].size;
    }
    for (int takes_deaths = 0; kinds != NULL && takes_deaths <= 1; takes_deaths++) {
        for (size_t i = listing.count; i > 0 && used > bytes; i--) {
            const logdir_capture *capture = &listing.items[i - 1];
            if (kinds[i - 1] != TRIGGER_REQUEST &&
                (kinds[i - 1] == TRIGGER_DEATH) == takes_deaths &&
                strcmp(capture->run, newest_session) != 0 &&
                file_remove_tree(capture->folder, NULL) == STEPSCOPE_OK) {
                used -= capture->size;
            }
        }
    }
    free(kinds);
    logdir_listing_release(&listing);
}
